//! All that is particular to Linux, and every `unsafe` of the server.

pub mod socket_owner;

use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

use socket2::{SockAddr, Socket};

/// Has a send to a client that has gone fail, without a signal.
pub const NO_SIGNAL: libc::c_int = libc::MSG_NOSIGNAL;

/// The next client, whose socket does not block and is not inherited.
pub fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
    listener.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK)
}

pub fn is_out_of_descriptors(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
}

/// Has the calling thread wait for its turn when it is woken, rather than interrupt a worker, and
/// lowers its priority by so many steps. A system that refuses leaves it as it was.
pub fn give_way(steps: i32) {
    // SAFETY: the parameters outlive the call, and all zeros are valid for them.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed()) };
    let _ = rustix::process::nice(steps);
}

/// Bytes that the kernel has taken from us and the peer has not.
pub fn unsent_bytes(socket: &Socket) -> usize {
    queued_bytes(socket, libc::TIOCOUTQ)
}

/// Bytes that the kernel has received and we have not read.
pub fn unread_bytes(socket: &Socket) -> usize {
    queued_bytes(socket, libc::FIONREAD)
}

fn queued_bytes(socket: &Socket, request: libc::Ioctl) -> usize {
    let mut bytes: libc::c_int = 0;
    // SAFETY: both requests write one `int`, and leave it alone on an error.
    unsafe { libc::ioctl(socket.as_raw_fd(), request, &raw mut bytes) };
    bytes as usize
}

/// Has the poller report a TCP socket only once it has so many bytes to read, or has ended.
pub fn set_low_water_mark(socket: &Socket, bytes: u32) {
    let (fd, value) = (socket.as_raw_fd(), (&raw const bytes).cast());
    // SAFETY: `value` points at 4 readable bytes. The call fails only on a wrong argument.
    unsafe { libc::setsockopt(fd, libc::SOL_SOCKET, libc::SO_RCVLOWAT, value, 4) };
}

/// Copies the start of what has been received, and leaves it to be read.
pub fn peek(socket: &Socket, buffer: &mut [u8]) -> io::Result<usize> {
    let (fd, out) = (socket.as_raw_fd(), buffer.as_mut_ptr().cast());
    // SAFETY: `out` points at `buffer.len()` writable bytes.
    let len = unsafe { libc::recv(fd, out, buffer.len(), libc::MSG_PEEK) };
    usize::try_from(len).map_err(|_| io::Error::last_os_error())
}

/// Of the process at the other end of a Unix socket.
pub fn peer_credentials(socket: &Socket) -> io::Result<libc::ucred> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut len = size_of_val(&peer) as libc::socklen_t;
    let (fd, out) = (socket.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: `out` points at `len` writable bytes, for which any value is valid.
    let result =
        unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, out, &mut len) };
    if result == 0 { Ok(peer) } else { Err(io::Error::last_os_error()) }
}

/// The whole process's, in user mode and in the kernel.
pub fn processor_time() -> (Duration, Duration) {
    // SAFETY: `rusage` holds only integers, and the call writes no more than one.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    (duration(usage.ru_utime), duration(usage.ru_stime))
}

/// glibc keeps freed buffers resident until it is asked.
pub fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes the allocator's own locks, and touches only free memory.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// The child's id, or `None` in the child. That has only the calling thread, so it may use nothing
/// that another thread could have been changing. libc sees to its allocator and to new threads.
pub fn fork() -> io::Result<Option<u32>> {
    // SAFETY: memory is copied and not shared, and what a lost thread had locked stays locked.
    match unsafe { libc::fork() } {
        0 => Ok(None),
        pid => u32::try_from(pid).map(Some).map_err(|_| io::Error::last_os_error()),
    }
}

/// Ends a forked child, without running what its parent has registered for its own exit.
pub fn exit_at_once(succeeded: bool) -> ! {
    // SAFETY: it touches no memory of ours.
    unsafe { libc::_exit((!succeeded).into()) }
}
