/* Preloaded into a server, it gives the threads of flash a disk with faults.
 *
 * DISK_READ_ODDS   of the reads of values under 64 KiB, one in so many fails, one is damaged, and one is slow
 * DISK_WRITE_ODDS  one write in so many fails, one is lost without a word, and one is slow
 * DISK_HOLD        no read or write ends while this file exists
 */

#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum fault { FAILS, LIES, IS_SLOW, NONE };

static enum fault next_fault(const char *variable) {
    char thread[16] = "";
    prctl(PR_GET_NAME, thread);
    if (strncmp(thread, "flash", 5) != 0) return NONE;
    const char *hold = getenv("DISK_HOLD"), *odds = getenv(variable);
    while (hold && access(hold, F_OK) == 0) usleep(2000);
    long draw = odds ? random() % atol(odds) : NONE;
    if (draw == IS_SLOW) usleep(20000);
    return draw < NONE ? draw : NONE;
}

ssize_t pread64(int fd, void *bytes, size_t count, off64_t offset) {
    enum fault fault = next_fault("DISK_READ_ODDS");
    if (fault == FAILS) return errno = EIO, -1;
    ssize_t done = syscall(SYS_pread64, fd, bytes, count, offset);
    for (ssize_t at = 0; fault == LIES && at < done; at += 100) ((char *)bytes)[at] ^= 1;
    return done;
}

ssize_t pwrite64(int fd, const void *bytes, size_t count, off64_t offset) {
    enum fault fault = next_fault("DISK_WRITE_ODDS");
    if (fault == FAILS) return errno = ENOSPC, -1;
    return fault == LIES ? (ssize_t)count : syscall(SYS_pwrite64, fd, bytes, count, offset);
}
