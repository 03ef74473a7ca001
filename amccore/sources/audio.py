"""Reading audio files, also those whose header gives a wrong length.

libsndfile believes the header. A recorder that was killed leaves a length of zero or a stale one,
and a WAV file's length wraps at 4 GB, so the file itself must say where the samples end.
"""

import io
import mmap
import re
from pathlib import Path
from typing import Literal

import numpy as np
import soundfile

from amccore.sources import SourceError
from amccore.sources.captures import Recording

_LENGTH_UNKNOWN = 0x7FFF0000
"""A program that writes to a pipe claims about the greatest length that a header can hold."""
_SAMPLE_BYTES = {
    **dict.fromkeys(("PCM_U8", "PCM_S8", "ULAW", "ALAW"), 1),
    **{"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8},
}
_USUAL_CHUNKS = re.compile(
    rb"LIST|id3 |ID3[ \x02-\x04]|auxi|bext|cue |iXML|_PMX|PEAK|JUNK|smpl|ANNO|COMT|NAME|MARK"
)
_TAIL_BYTES = 2**20
"""Chunks after samples of an unknown length are sought this far from the end of the file."""
_ID3V1_BYTES = 128
_STREAM_STARTS = {"FLAC": rb"fLaC[\x00\x80]\x00\x00\x22", "OGG": rb"OggS\x00\x02"}
_MP3_SLACK_BYTES = 4096
"""The encoder's padding and a tag may follow the last sample."""

_ByteOrder = Literal["little", "big"]


def open_audio(path: Path) -> Recording:
    """Open a file that libsndfile reads, with all its samples, or raise a `SourceError`."""
    with (
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        soundfile.SoundFile(file) as sound,
    ):
        _check_one_stream(sound, content)
        _check_not_truncated(sound)
        if sound.format == "MP3":
            sound.seek(max(sound.frames - 1, 0))
            sound.read()
            if len(content) - file.tell() > _MP3_SLACK_BYTES:
                raise SourceError(
                    "goes on past the length that its MP3 header gives; convert it to WAV"
                )
        elif sound.format in ("WAV", "WAVEX", "RF64", "AIFF", "AU"):
            if sound.subtype in _SAMPLE_BYTES:
                # Opening leaves the file at its first sample.
                return _uncompressed(path, sound, content, file.tell())
            _check_nothing_follows(sound, content, file.tell())

        def read(first: int, count: int) -> np.ndarray:
            return np.asarray(soundfile.read(path, count, first, dtype="float32")[0])

        return Recording(sound.frames, sound.samplerate, read)


def _check_one_stream(sound: soundfile.SoundFile, content: mmap.mmap) -> None:
    """libsndfile reads only the first of several files that were joined end to end."""
    if sound.format in _STREAM_STARTS:
        count = len(re.findall(_STREAM_STARTS[sound.format], content))
        if count > 1:
            raise SourceError(f"holds {count} audio streams; save each as a file of its own")


def _check_not_truncated(sound: soundfile.SoundFile) -> None:
    # libsndfile reads what is there of a file that ends early, and says so only in its log.
    claim = re.search(r"^\s*(?:data|SSND) *: (\d+) \(should be (\d+)\)", sound.extra_info, re.M)
    if claim and int(claim[2]) < int(claim[1]) < _LENGTH_UNKNOWN:
        raise SourceError(f"is truncated: it has {claim[2]} of the {claim[1]} bytes in its header")
    if re.search("lacks an end-of-stream|Junk after the last page", sound.extra_info):
        raise SourceError("is truncated: its last page is broken or missing")
    if sound.frames == np.iinfo(np.int64).max:
        raise SourceError("does not hold its length, which the decoder needs; convert it to WAV")


def _check_nothing_follows(sound: soundfile.SoundFile, content: mmap.mmap, position: int) -> None:
    """Compressed samples cannot be read past the header's length, so a wrong one is refused."""
    # Opening decodes a block, so `position` lies a little past the start of the samples.
    if sound.format.startswith("WAV") and (chunk := content.rfind(b"data", 0, position)) >= 0:
        offset, order = chunk + 8, _chunk_order(sound)
        claimed = offset + int.from_bytes(content[offset - 4 : offset], order)
        if _end_of_samples(content, offset, claimed, order) > claimed + 1:
            raise SourceError(
                f"goes on past the length that its header gives, and {sound.subtype} samples "
                "cannot be read there; convert it to PCM"
            )


def _chunk_order(sound: soundfile.SoundFile) -> _ByteOrder:
    return "big" if sound.format in ("AIFF", "AU") or sound.endian == "BIG" else "little"


def _uncompressed(
    path: Path, sound: soundfile.SoundFile, content: mmap.mmap, offset: int
) -> Recording:
    width, order = _SAMPLE_BYTES[sound.subtype] * sound.channels, _chunk_order(sound)
    end = _end_of_samples(content, offset, offset + sound.frames * width, order)
    layout = {
        "samplerate": sound.samplerate,
        "channels": sound.channels,
        "subtype": sound.subtype,
        "endian": order.upper() if sound.endian == "FILE" else sound.endian,
    }

    def read(first: int, count: int) -> np.ndarray:
        with path.open("rb") as file:
            file.seek(offset + first * width)
            samples = io.BytesIO(file.read(count * width))
        return np.asarray(soundfile.read(samples, dtype="float32", format="RAW", **layout)[0])

    return Recording((end - offset) // width, sound.samplerate, read)


def _end_of_samples(content: mmap.mmap, offset: int, claimed: int, order: _ByteOrder) -> int:
    """The byte at which the samples from `offset` end, where the header says `claimed`."""
    size, padded = len(content), claimed + (claimed - offset) % 2
    for start in (claimed, padded):
        if content[start : start + 4] in (content[:4], b"data"):
            raise SourceError("holds several recordings end to end; save each as a file of its own")
    if claimed < size and any(
        _USUAL_CHUNKS.match(content, start) or _only_chunks(content, start, order)
        for start in (claimed, padded)
    ):
        return claimed
    for found in _USUAL_CHUNKS.finditer(content, max(offset, size - _TAIL_BYTES)):
        if _only_chunks(content, found.start(), order):
            return found.start()
    return size


def _only_chunks(content: mmap.mmap, start: int, order: _ByteOrder) -> bool:
    """Whether chunks lead from `start` exactly to the end of the file, which samples never do."""
    while (left := len(content) - start) > 0:
        name = content[start : start + 4]
        if name.startswith(b"TAG") and left == _ID3V1_BYTES:
            return True
        length = int.from_bytes(content[start + 4 : start + 8], order)
        if not re.fullmatch(rb"[ -~]{4}", name) or 8 + length > left:
            return False
        start += 8 + length
        # A chunk of odd length is padded with a zero, which some programs forget.
        if length % 2 and content[start : start + 1] == b"\0":
            start += 1
    return True
