"""Reading one audit log, plain or compressed, in blocks of whole lines."""

import codecs
import gzip
import os
import re
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase, BufferedReader
from itertools import islice

from memglass.errors import cause, trying_to
from memglass.logs.lines import Entry, LogGap, parse

# A block stays in the processor's cache while it is searched several times.
BLOCK_BYTES = 256 << 10
# Every file's first block is held until its turn comes.
FIRST_BLOCK_BYTES = 4 << 10
# Far above the longest real line.
MAX_LINE_BYTES = 1 << 20
# How many lines at an end of a block are tried for its time.
PROBED_LINES = 4
# What may stand around a line. A crash can leave zeros, and an editor a byte order mark.
PADDING = b" \t\r\0" + codecs.BOM_UTF8

TORN_LINE = re.compile(rb".*[^}]|")

GZIP_MAGIC = b"\x1f\x8b"
UNREADABLE = {
    b"\x28\xb5\x2f\xfd": "it is packed with zstd; pipe it through zstdcat",
    b"\xfd7zXZ": "it is packed with xz; pipe it through xzcat",
    b"BZh": "it is packed with bzip2; pipe it through bzcat",
    codecs.BOM_UTF16_LE: "it is UTF-16; save it as UTF-8",
    codecs.BOM_UTF16_BE: "it is UTF-16; save it as UTF-8",
}


class NotALogError(Exception):
    """The message gives the cause."""


class LogFile:
    """A failure ends the reading and is kept in `failure`, so that other files are still read."""

    def __init__(self, name: str, file: BufferedReader) -> None:
        self.name = name
        self.failure: str | None = None
        self.damaged_lines = 0
        # The times at the start of the file, and at the end of what has been read.
        self.start: float | None = None
        self.position = 0.0
        status = os.fstat(file.fileno())
        self.size = status.st_size if stat.S_ISREG(status.st_mode) else None
        self._file = file
        self._blocks = self._read()
        self._first = next(self._blocks, None)

    def bytes_read(self) -> int:
        return self._file.tell() if self.size else 0

    def next_block(self) -> bytes | None:
        """One or more lines. The last has no line end."""
        block, self._first = self._first, None
        return next(self._blocks, None) if block is None else block

    def entries(self, lines: Iterable[bytes]) -> Iterator[tuple[Entry, bytes]]:
        """Each sound line, with what it says."""
        for padded in lines:
            if line := padded.strip(PADDING):
                if entry := parse(line):
                    yield entry, line
                else:
                    self.damaged_lines += 1

    def _read(self) -> Iterator[bytes]:
        try:
            for block in whole_lines(self._unpacked()):
                self._note_times(block)
                yield block
        except EOFError:
            self.failure = "it is cut short"
        except (OSError, zlib.error, NotALogError) as error:
            self.failure = cause(error)

    def _unpacked(self) -> BufferedIOBase:
        is_packed = self._file.peek().startswith(GZIP_MAGIC)
        stream = gzip.GzipFile(fileobj=self._file) if is_packed else self._file
        head = stream.peek(FIRST_BLOCK_BYTES)
        for start, reason in UNREADABLE.items():
            if head.startswith(start):
                raise NotALogError(reason)
        # A part of a log, as `tail -c` gives it, starts within a line.
        if head.strip(PADDING + b"\n")[:1] not in b"{" and b'\n{"' not in head:
            raise NotALogError("it is not an audit log")
        return stream

    def _note_times(self, block: bytes) -> None:
        if self.start is None:
            self.start = time_of(block.split(b"\n"))
            self.position = self.start or 0
            # All that a sound log can have before its first event is one torn line.
            if self.start is None and not TORN_LINE.fullmatch(block.strip(PADDING + b"\n")):
                raise NotALogError("it is not an audit log")
        self.position = time_of(islice(backwards(block), PROBED_LINES)) or self.position


def time_of(lines: Iterable[bytes]) -> float | None:
    """When the first sound line was written. An expiry is dated earlier, so it comes last."""
    expiry = None
    for entry in filter(None, (parse(line.strip(PADDING)) for line in lines)):
        if isinstance(entry, LogGap) or entry.op != "expire":
            return entry.time
        expiry = expiry or entry.time
    return expiry


def backwards(block: bytes) -> Iterator[bytes]:
    end = len(block)
    while end > 0:
        start = block.rfind(b"\n", 0, end)
        yield block[start + 1 : end]
        end = start


def whole_lines(stream: BufferedIOBase) -> Iterator[bytes]:
    """A last line that is torn is left out, since the server may be writing it."""
    rest, size = b"", FIRST_BLOCK_BYTES
    # Unlike `read`, this gives up what it has unpacked before it meets damage.
    while data := stream.read1(size):
        size = BLOCK_BYTES
        end = data.rfind(b"\n")
        if end < 0:
            rest = (rest + data).lstrip(b"\0")
            if len(rest) > MAX_LINE_BYTES:
                raise NotALogError(f"it has a line of over {MAX_LINE_BYTES >> 20} MiB")
        else:
            yield rest + memoryview(data)[:end]
            rest = data[end + 1 :]
    if b"}\r{" in rest:
        raise NotALogError("its lines end in a lone carriage return")
    if parse(rest.strip(PADDING)):
        yield rest


@contextmanager
def open_logs(names: Sequence[str]) -> Iterator[list[LogFile]]:
    """The oldest first. `-` is standard input, and a file that is named twice is read once."""
    with ExitStack() as opened:
        files: dict[tuple[int, int], LogFile] = {}
        for name in names:
            with trying_to(f"read {name}"):
                source = sys.stdin.fileno() if name == "-" else name
                file = opened.enter_context(open(source, "rb", closefd=name != "-"))
            status = os.fstat(file.fileno())
            if (identity := (status.st_dev, status.st_ino)) not in files:
                files[identity] = LogFile(name, file)
        yield sorted(files.values(), key=lambda file: (file.start or 0, file.position))
