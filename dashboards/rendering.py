"""Figures as PDF and PNG, rendered by other processes. Quick to import.

vl-convert holds the GIL while it works, and its JavaScript engine takes a third of a second to
start. In a process of its own it does both while the report is computed.
"""

import os
import pickle
import queue
import subprocess
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from study.errors import Stopped

Images = dict[str, bytes]
"""The contents of a figure's files, by suffix."""

_PNG_SCALE = 2
_MOST_PROCESSES = 4
_BACKLOG_PER_PROCESS = 4
"""Fewer figures than this are rendered sooner than one more process would start."""
_WARM_UP = {"data": {"values": [{"x": 0}]}, "mark": "point", "encoding": {"x": {"field": "x"}}}


class Renderer:
    def __init__(self, stack: ExitStack) -> None:
        self._most = min(_MOST_PROCESSES, os.cpu_count() or 1)
        self._stack, self._started = stack, 0
        self._idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()
        self._asked: list[Future[Images]] = []
        self._threads = ThreadPoolExecutor(self._most)
        stack.callback(self._threads.shutdown, cancel_futures=True)
        self._start()

    def _start(self) -> None:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._stack.callback(_end, process)
        self._started += 1
        self._idle.put(process)

    def submit(self, spec: Mapping[str, Any]) -> Future[Images]:
        """Begin to render a Vega-Lite specification."""
        backlog = sum(not each.done() for each in self._asked)
        if self._started < self._most and backlog >= _BACKLOG_PER_PROCESS * self._started:
            self._start()
        self._asked.append(self._threads.submit(self._render, spec))
        return self._asked[-1]

    def _render(self, spec: Mapping[str, Any]) -> Images:
        process = self._idle.get()
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            pickle.dump(spec, process.stdin)
            process.stdin.flush()
            answer: Images | ValueError = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise Stopped("the process that renders the figures died; run again") from None
        finally:
            self._idle.put(process)
        if isinstance(answer, ValueError):
            raise answer
        return answer


@contextmanager
def rendering() -> Iterator[Renderer]:
    """Yield a renderer whose first process is already starting."""
    with ExitStack() as stack:
        yield Renderer(stack)


def _end(process: "subprocess.Popen[bytes]") -> None:
    # Closing the pipe fails if a specification was only partly sent.
    with suppress(BrokenPipeError), process:
        process.kill()


def _images(spec: dict[str, Any]) -> Images:
    import vl_convert

    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=["data:"])
    return {"pdf": vl_convert.svg_to_pdf(svg), "png": vl_convert.svg_to_png(svg, scale=_PNG_SCALE)}


def _serve() -> None:
    """Answer each specification on the input, until that closes."""
    # What Vega logs must not get among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    _images(_WARM_UP)
    with suppress(EOFError):
        while True:
            try:
                pickle.dump(_images(pickle.load(sys.stdin.buffer)), answers)
            except ValueError as error:
                pickle.dump(error, answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
