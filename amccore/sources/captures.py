"""An open recording, whatever its file format: its samples, captures and annotations."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from amccore.sources import SourceError

META, DATA, ARCHIVE = ".sigmf-meta", ".sigmf-data", ".sigmf"
"""The suffixes of SigMF's files."""
COMPRESSED = {".gz": "gztar", ".xz": "xztar", ".zip": "zip"}
"""The last suffixes of its compressed archives, with `shutil`'s names for them."""

_SAMPLES_AT_ONCE = 2**20


@dataclass(frozen=True)
class Capture:
    """Samples from `start` up to `stop` that were taken without a retune or a gap."""

    start: int
    stop: int
    frequency: float | None = None
    """The radio frequency in Hz that the receiver was tuned to."""


@dataclass(frozen=True)
class Annotation:
    """A label for the samples from `start` up to `stop`."""

    label: str
    start: int
    stop: int
    band: tuple[float, float] | None
    """The lower and upper edge in Hz, as the file gives them: at radio frequency or at baseband."""


@dataclass(frozen=True)
class Recording:
    """An open recording of `length` samples. `sample_rate` is in Hz, or None if the file has none."""

    length: int
    sample_rate: float | None
    read: Callable[[int, int], np.ndarray]
    """It takes the index of the first sample and a count, and returns those samples."""
    annotations: tuple[Annotation, ...] = ()
    """Only the annotations that have a label are kept."""
    listed_captures: tuple[Capture, ...] = ()
    """It is empty for a file format that has no captures."""

    @property
    def captures(self) -> tuple[Capture, ...]:
        """The captures in order, which together hold every sample."""
        return self.listed_captures or (Capture(0, self.length),)

    def blocks(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """Yield the samples from `start` up to `stop` as float32 or complex64 (samples, channels).

        Integers are scaled to a full scale of 1.
        """
        for first in range(start, stop, _SAMPLES_AT_ONCE):
            count = min(_SAMPLES_AT_ONCE, stop - first)
            with plain_errors():
                block = self.read(first, count)
            if len(block) < count:
                raise SourceError(f"is truncated: it ends at sample {first + len(block):,}")
            block = block.reshape(count, -1)
            if not (finite := np.isfinite(block).all(1)).all():
                raise SourceError(
                    f"has NaN or infinite samples, first at sample {first + finite.argmin():,}"
                )
            yield block


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turns whatever a library raises on a broken file into a `SourceError`."""
    # sigmf only warns of data that ends within a sample. Its check of annotations forgets core:offset.
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Data source does not contain")
        warnings.filterwarnings("ignore", "Data source ends before")
        try:
            yield
        except SourceError:
            raise
        except OSError as error:
            raise SourceError(f"cannot be read: {error}") from None
        except Exception as error:
            raise SourceError(
                f"is truncated or damaged ({type(error).__name__}: {error})"
            ) from None
