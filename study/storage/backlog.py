"""Writes that are done in a thread, so that whoever asks for them does not wait for the disk."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

_MOST_BYTES = 10**9
_MOST_WRITES = 200
"""Beyond these the caller does wait, which bounds the memory and what a kill can lose."""


class Backlog(ThreadPoolExecutor):
    """Writes are done in order, and none after one that has failed.

    So the disk always holds what it would have held at some moment without a backlog.
    """

    def __init__(self) -> None:
        super().__init__(1)
        self._pending: deque[tuple[Future[None], int]] = deque()
        self._failure: BaseException | None = None

    def add(self, write: Callable[[], None], size: int) -> None:
        """Raises the error of an earlier write. `size` is the bytes that this one holds."""
        self._pending.append((self.submit(self._write, write), size))
        while self._pending and (self._pending[0][0].done() or self._is_full()):
            self._pending.popleft()[0].result()

    def wait(self) -> None:
        """Until all is on the disk."""
        self.submit(self._write, lambda: None).result()

    def _is_full(self) -> bool:
        held = sum(size for _, size in self._pending)
        return len(self._pending) > _MOST_WRITES or held > _MOST_BYTES

    def _write(self, write: Callable[[], None]) -> None:
        if self._failure is not None:
            raise self._failure
        try:
            write()
        except BaseException as failure:
            self._failure = failure
            raise
