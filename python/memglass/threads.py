"""Threads that stay real after gevent's `monkey.patch_all()`.

gevent turns `threading`'s threads into greenlets, which take turns on one thread. Ours wait inside
the core and run plugins' code, so as greenlets they would stop the whole program. It can
also patch while a server runs, after which `threading` cannot join the threads that it had started.
"""

import sys
import threading
from collections.abc import Callable
from importlib.machinery import BuiltinImporter, ModuleSpec
from importlib.util import module_from_spec

# A fresh copy of the built-in module, which no patch has reached.
native = module_from_spec(ModuleSpec("_thread", BuiltinImporter))  # type: ignore[arg-type]
BuiltinImporter.exec_module(native)


class Event:
    """Like `threading.Event`, between real threads. It is set once."""

    def __init__(self) -> None:
        self._is_set = False
        self._until_set = native.allocate_lock()
        self._until_set.acquire()

    def set(self) -> None:
        self._is_set = True
        self._until_set.release()

    def wait(self, timeout: float | None = None) -> bool:
        limit = -1 if timeout is None else min(max(timeout, 0), threading.TIMEOUT_MAX)
        if not self._is_set and self._until_set.acquire(timeout=limit):
            self._until_set.release()
        return self._is_set


class Thread:
    """A running daemon thread."""

    def __init__(self, target: Callable[[], object]) -> None:
        self._ended = Event()
        native.start_new_thread(self._run, (target,))

    def join(self, timeout: float | None = None) -> None:
        self._ended.wait(timeout)

    def is_alive(self) -> bool:
        return not self._ended.wait(0)

    def _run(self, target: Callable[[], object]) -> None:
        # As `threading` does, for coverage tools, debuggers and profilers.
        sys.settrace(threading.gettrace())
        sys.setprofile(threading.getprofile())
        try:
            target()
        finally:
            self._ended.set()
