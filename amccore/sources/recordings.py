"""Reading recordings: SigMF, audio, raw samples, and numpy arrays.

A format's library is imported when a file needs it, since every study imports this module.
"""

import struct
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from amccore.sources import SourceError
from amccore.sources.captures import (
    ARCHIVE,
    COMPRESSED,
    DATA,
    META,
    Capture,
    Recording,
    plain_errors,
)

# A raw file's suffix or `sample_type`, and SigMF's name for it.
SAMPLE_TYPES = {
    **dict.fromkeys(("cf32", "fc32", "cfile", "c64"), "cf32_le"),
    **dict.fromkeys(("ci32", "cs32", "sc32"), "ci32_le"),
    **dict.fromkeys(("ci16", "cs16", "sc16"), "ci16_le"),
    **dict.fromkeys(("ci8", "cs8", "sc8"), "ci8"),
    "cu8": "cu8",
}
_SDRIQ_HEADER = struct.Struct("<IQQIII")
"""The sample rate, the frequency, the time, the bits of a sample, a filler and a checksum."""
_AUDIO = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aiff", ".au", ".w64", ".rf64")


def files_of(path: Path) -> list[Path]:
    """Return all the files that make up the recording at `path`: two for a SigMF pair, else one."""
    if path.suffix not in (META, DATA):
        return [path]
    from amccore.sources.sigmf_files import sigmf_pair

    with plain_errors():
        return sigmf_pair(path)


def open_recording(path: Path, sample_type: str | None = None) -> Recording:
    """Open the recording at `path`, in the format that its suffix names, or raise a `SourceError`.

    `sample_type` applies to a raw file, and is a key of `SAMPLE_TYPES`.
    """
    if not path.is_file():
        raise SourceError("is not a file" if path.exists() else "does not exist")
    if not path.stat().st_size:
        raise SourceError("is empty")
    read = _reader(path.suffix.lower(), sample_type)
    with plain_errors():
        recording = read(path)
    if not recording.length:
        raise SourceError("holds no samples")
    return recording


def _reader(suffix: str, sample_type: str | None) -> Callable[[Path], Recording]:
    if suffix in (META, DATA, ARCHIVE, *COMPRESSED):
        from amccore.sources.sigmf_files import open_sigmf

        return open_sigmf
    if suffix in _AUDIO:
        from amccore.sources.audio import open_audio

        return open_audio
    if suffix == ".npy":
        return _npy
    if suffix == ".sdriq":
        return _sdriq
    return partial(_raw, sample_type=(sample_type or suffix[1:]).lower())


def _raw(path: Path, sample_type: str) -> Recording:
    import sigmf

    if sample_type not in SAMPLE_TYPES:
        raise SourceError(
            "is neither SigMF nor audio, and its sample type is not known; give `sample_type` as "
            "cf32, ci32, ci16, ci8 or cu8"
        )
    about = {"core:datatype": SAMPLE_TYPES[sample_type]}
    file = sigmf.SigMFFile(data_file=path, global_info=about, skip_checksum=True)
    return Recording(file.sample_count, None, file.read_samples)


def _sdriq(path: Path) -> Recording:
    """SDRangel's format. Samples of 24 bits take 32."""
    with path.open("rb") as file:
        rate, frequency, _, bits, *_ = _SDRIQ_HEADER.unpack(file.read(_SDRIQ_HEADER.size))
    if bits not in (16, 24):
        raise SourceError(
            "has a damaged header, or one from before SDRangel 4.2.1; repair it there"
        )
    counts = np.memmap(path, "<i2" if bits == 16 else "<i4", "r", _SDRIQ_HEADER.size).reshape(-1, 2)

    def read(first: int, count: int) -> np.ndarray:
        parts = np.asarray(counts[first : first + count], np.float32) / 2 ** (bits - 1)
        return np.asarray(parts).view(np.complex64)

    return Recording(len(counts), rate or None, read, (), (Capture(0, len(counts), frequency),))


def _npy(path: Path) -> Recording:
    samples = np.load(path, mmap_mode="r")
    if samples.ndim != 1 or samples.dtype.kind != "c":
        raise SourceError(
            f"must hold one row of complex samples, not {samples.dtype} {samples.shape}"
        )
    return Recording(
        len(samples), None, lambda n, count: samples[n : n + count].astype(np.complex64)
    )
