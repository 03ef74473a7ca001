"""Reading recordings: SigMF, audio, raw samples, and numpy arrays."""

import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import sigmf
import soundfile
from sigmf.sigmffile import get_dataset_filename_from_metadata

from amccore.sources import SourceError

# A raw file's suffix or `sample_type`, and SigMF's name for it.
SAMPLE_TYPES = {
    **dict.fromkeys(("cf32", "fc32", "cfile"), "cf32_le"),
    **dict.fromkeys(("ci16", "cs16", "sc16"), "ci16_le"),
    **dict.fromkeys(("ci8", "cs8", "sc8"), "ci8"),
    "cu8": "cu8",
}
_AUDIO = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aiff", ".au", ".w64", ".rf64")
_SIGMF = (".sigmf-meta", ".sigmf-data", ".sigmf")
_SAMPLES_AT_ONCE = 2**20
_LENGTH_UNKNOWN = 0x7FFF0000
"""A program that writes to a pipe claims about the greatest length that a header can hold."""


@dataclass(frozen=True)
class Annotation:
    label: str
    start: int
    stop: int
    carrier: float | None
    """The middle of its band, in Hz from the middle of the recording."""


@dataclass(frozen=True)
class Recording:
    length: int
    sample_rate: float | None
    read: Callable[[int, int], np.ndarray]
    """Takes the first sample and a count."""
    annotations: tuple[Annotation, ...] = ()
    """Those that have a label."""

    def blocks(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """float32 or complex64 (samples, channels). Integers are scaled to a full scale of 1."""
        for first in range(start, stop, _SAMPLES_AT_ONCE):
            count = min(_SAMPLES_AT_ONCE, stop - first)
            with _plain_errors():
                block = self.read(first, count)
            if len(block) < count:
                raise SourceError(f"is truncated: it ends at sample {first + len(block):,}")
            block = block.reshape(count, -1)
            if not (finite := np.isfinite(block).all(1)).all():
                raise SourceError(
                    f"has NaN or infinite samples, first at sample {first + finite.argmin():,}"
                )
            yield block


def files_of(path: Path) -> list[Path]:
    """All that make up the recording."""
    if path.suffix not in _SIGMF[:2]:
        return [path]
    meta = path.with_suffix(_SIGMF[0])
    with _plain_errors():
        data = get_dataset_filename_from_metadata(meta, json.loads(meta.read_bytes()))
    if data is None:
        raise SourceError(f"has no samples: {path.with_suffix(_SIGMF[1]).name} is missing")
    return [meta, data]


def open_recording(path: Path, sample_type: str | None = None) -> Recording:
    if not path.is_file():
        raise SourceError("is not a file" if path.exists() else "does not exist")
    if not path.stat().st_size:
        raise SourceError("is empty")
    suffix = path.suffix.lower()
    with _plain_errors():
        if suffix in _SIGMF:
            recording = _sigmf(path)
        elif suffix in _AUDIO:
            recording = _audio(path)
        elif suffix == ".npy":
            recording = _npy(path)
        else:
            recording = _raw(path, (sample_type or suffix[1:]).lower())
    if not recording.length:
        raise SourceError("holds no samples")
    return recording


@contextmanager
def _plain_errors() -> Iterator[None]:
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


def _raw(path: Path, sample_type: str) -> Recording:
    if sample_type not in SAMPLE_TYPES:
        raise SourceError(
            "is neither SigMF nor audio, and its sample type is not known; give `sample_type` as "
            "cf32, ci16, ci8 or cu8"
        )
    about = {"core:datatype": SAMPLE_TYPES[sample_type]}
    file = sigmf.SigMFFile(data_file=path, global_info=about, skip_checksum=True)
    return Recording(file.sample_count, None, file.read_samples)


def _npy(path: Path) -> Recording:
    samples = np.load(path, mmap_mode="r")
    if samples.ndim != 1 or samples.dtype.kind != "c":
        raise SourceError(
            f"must hold one row of complex samples, not {samples.dtype} {samples.shape}"
        )
    return Recording(
        len(samples), None, lambda n, count: samples[n : n + count].astype(np.complex64)
    )


def _sigmf(path: Path) -> Recording:
    if path.suffix.lower() == ".sigmf":
        file = sigmf.fromarchive(path)
    else:
        meta, data = files_of(path)
        file = sigmf.SigMFFile(json.loads(meta.read_bytes()), data)
    captures = file.get_captures()
    if any(each.get("core:header_bytes") for each in captures[1:]):
        raise SourceError("has headers amid its samples, which are not read; save it without them")
    origin, annotations = file.get_global_field("core:offset", 0), []
    for note in file.get_annotations():
        start = note["core:sample_start"]
        earlier = [each for each in captures if each["core:sample_start"] <= start]
        later = [each["core:sample_start"] for each in captures[len(earlier) :]]
        # Without a count, an annotation lasts to the end of its capture.
        end = min(later, default=origin + file.sample_count)
        stop = start + note.get("core:sample_count", end - start)
        if max(start, stop) > origin + file.sample_count:
            raise SourceError(f"is truncated: it ends before its annotation at sample {start:,}")
        if not (label := str(note.get("core:label", "")).strip()):
            continue
        if start < origin:
            raise SourceError(f"has an annotation at {start}, before its first sample, {origin}")
        edges = [note.get(f"core:freq_{side}_edge") for side in ("lower", "upper")]
        middle = earlier[-1].get("core:frequency", 0) if earlier else 0
        carrier = None if None in edges else sum(edges) / 2 - middle
        annotations.append(Annotation(label, start - origin, stop - origin, carrier))
    rate = file.get_global_field("core:sample_rate")
    if rate is not None and not 0 < float(rate) < np.inf:
        raise SourceError(f"has a sample rate of {rate}")
    return Recording(file.sample_count, rate and float(rate), file.read_samples, tuple(annotations))


def _audio(path: Path) -> Recording:
    info = soundfile.info(path)
    # libsndfile reads what is there of a file that ends early, and says so only in its log.
    claim = re.search(r"^\s*(?:data|SSND) *: (\d+) \(should be (\d+)\)", info.extra_info, re.M)
    if claim and int(claim[2]) < int(claim[1]) < _LENGTH_UNKNOWN:
        raise SourceError(f"is truncated: it has {claim[2]} of the {claim[1]} bytes in its header")
    if re.search("lacks an end-of-stream|Junk after the last page", info.extra_info):
        raise SourceError("is truncated: its last page is broken or missing")

    def read(first: int, count: int) -> np.ndarray:
        return np.asarray(soundfile.read(path, count, first, dtype="float32")[0])

    return Recording(info.frames, info.samplerate, read)
