"""Writes that are done in a thread, so that whoever asks for them does not wait for the disk."""

import threading
from collections import deque
from collections.abc import Callable

_MOST_BYTES = 10**9
_MOST_WRITES = 200
"""Beyond these the caller does wait, which bounds the memory and what a kill can lose."""


class Backlog:
    """Writes are done in order, and none after one that has failed.

    So the disk always holds what it would have held at some moment without a backlog. A thread pool
    would not do: it takes no work once a program's main thread has ended.
    """

    def __init__(self) -> None:
        self._pending: deque[tuple[Callable[[], None], int]] = deque()
        self._changed = threading.Condition()
        self._failure: BaseException | None = None

    def add(self, write: Callable[[], None], size: int) -> None:
        """Raises the error of an earlier write. `size` is the bytes that this one holds."""
        with self._changed:
            self._wait_for(self._has_room)
            self._pending.append((write, size))
            if len(self._pending) == 1:
                threading.Thread(target=self._write_all).start()

    def wait(self) -> None:
        """Until all is on the disk."""
        with self._changed:
            self._wait_for(lambda: not self._pending)

    def _has_room(self) -> bool:
        held = sum(size for _, size in self._pending)
        return len(self._pending) < _MOST_WRITES and held < _MOST_BYTES

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        self._changed.wait_for(lambda: self._failure is not None or condition())
        if self._failure is not None:
            raise self._failure

    def _write_all(self) -> None:
        while True:
            try:
                self._pending[0][0]()
            except BaseException as failure:
                self._failure = failure
            with self._changed:
                self._pending.popleft()
                self._changed.notify_all()
                if self._failure is not None or not self._pending:
                    return
