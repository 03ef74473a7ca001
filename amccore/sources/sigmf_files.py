"""Reading SigMF recordings: a pair of files, or an archive."""

import json
import math
import shutil
import tarfile
import tempfile
import weakref
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, TypeVar

import sigmf
from sigmf.hashing import calculate_sha512
from sigmf.sigmffile import get_dataset_filename_from_metadata

from amccore.sources import SourceError
from amccore.sources.captures import ARCHIVE, COMPRESSED, DATA, META, Annotation, Capture, Recording

_CLOCK_JITTER_SECONDS = 1e-3
"""Time stamps may disagree with the count of samples by this much without meaning a gap."""

_Fields = dict[str, Any]
_Name = TypeVar("_Name", bound=PurePath)


def sigmf_pair(path: Path) -> list[Path]:
    """Return the paths of the metadata file and the data file, from the path of either."""
    meta = path.with_suffix(META)
    data = get_dataset_filename_from_metadata(meta, json.loads(meta.read_bytes()))
    if data is None:
        raise SourceError(f"has no samples: {path.with_suffix(DATA).name} is missing")
    if path.suffix == DATA and data.name != path.name:
        raise SourceError(f"has no metadata: {meta.name} describes {data.name}")
    return [meta, data]


def open_sigmf(path: Path) -> Recording:
    """Open a SigMF recording from the path of its metadata file, data file or archive."""
    if form := COMPRESSED.get(path.suffix.lower()):
        return _unpacked(path, form)
    if path.suffix.lower() == ARCHIVE:
        (metadata, offset, size), data = _archived(path), path
    else:
        meta, data = sigmf_pair(path)
        metadata, offset, size = json.loads(meta.read_bytes()), 0, data.stat().st_size
    about = metadata["global"]
    listed = sorted(metadata.get("captures", []), key=lambda each: each["core:sample_start"])
    origin = about.get("core:offset", 0)
    # Indices are absolute, but the standard also says that a capture's count from the file's start.
    base = origin if listed and listed[0]["core:sample_start"] >= origin else 0
    segments: dict[int, _Fields] = {0: {}}
    segments |= {each["core:sample_start"] - base: each for each in listed}
    headers = [(each["core:sample_start"], each.get("core:header_bytes", 0)) for each in listed]
    if any(count for start, count in headers if start != base):
        raise SourceError("has headers amid its samples, which are not read; save it without them")
    # sigmf skips a header only where core:dataset is given, so it is told where the samples lie.
    header = sum(count for _, count in headers)
    sample_bytes = size - header - about.get("core:trailing_bytes", 0)
    if sample_bytes <= 0:
        raise SourceError("holds no samples")
    file = sigmf.SigMFFile(metadata)
    file.set_data_file(data, offset=offset + header, size_bytes=sample_bytes, skip_checksum=True)
    checksum = about.get("core:sha512")
    if checksum and checksum.lower() != calculate_sha512(data, offset=offset, size=size):
        raise SourceError("is truncated or damaged: its samples do not match its core:sha512")
    length = file.sample_count
    if max(segments) > length:
        raise SourceError(f"is truncated: it ends before its capture at sample {max(segments):,}")
    # A rate that cannot be true counts as none, so that the user can give the right one.
    rate = float(about.get("core:sample_rate") or 0)
    known_rate = rate if 0 < rate < math.inf else None
    annotations = _annotations(file.get_annotations(), list(segments), origin, length)
    captures = _captures(segments, length, known_rate)
    return Recording(length, known_rate, file.read_samples, annotations, captures)


def _unpacked(path: Path, form: str) -> Recording:
    """Into a temporary folder, which lasts as long as the recording."""
    if not path.stem.lower().endswith(ARCHIVE):
        raise SourceError(
            f"is compressed, and its name does not end in {ARCHIVE}{path.suffix}; unpack it"
        )
    folder = tempfile.TemporaryDirectory(prefix="amcstudy-recording")
    # Neither way writes outside the folder.
    shutil.unpack_archive(path, folder.name, form, filter=None if form == "zip" else "data")
    recording = open_sigmf(_only_metadata(Path(folder.name).rglob("*")))
    weakref.finalize(recording, folder.cleanup)
    return recording


def _only_metadata(names: Iterable[_Name]) -> _Name:
    # The tar of macOS adds a file of attributes, named ._NAME, for each member.
    metas = sorted(name for name in names if name.suffix == META and name.name[:2] != "._")
    if not metas:
        raise SourceError(f"holds no {META} file")
    if len(metas) > 1:
        raise SourceError(
            f"holds {len(metas)} recordings ({', '.join(name.stem for name in metas)}); "
            f"unpack it, as with tar -xf, and give the {META} file of each"
        )
    return metas[0]


def _archived(path: Path) -> tuple[_Fields, int, int]:
    """The metadata of an archive's one recording, and the offset and size of its data in bytes.

    sigmf's own reader pairs the last metadata of an archive with the first data.
    """
    with tarfile.open(path, "r:") as archive:
        members = {PurePosixPath(each.name): each for each in archive if each.isfile()}
        meta = _only_metadata(members)
        content = archive.extractfile(members[meta])
        assert content is not None
        metadata = json.load(content)
    data = meta.with_name(metadata["global"].get("core:dataset") or meta.stem + DATA)
    if data not in members:
        data = meta.with_suffix(DATA)
    if data not in members:
        raise SourceError(f"has no samples: {data.name} is missing")
    return metadata, members[data].offset_data, members[data].size


def _captures(segments: dict[int, _Fields], length: int, rate: float | None) -> tuple[Capture, ...]:
    """Return the captures of `segments`, which are keyed by first sample; contiguous ones are merged."""
    captures: list[Capture] = []
    before: _Fields = {}
    for (start, segment), stop in zip(segments.items(), [*segments, length][1:], strict=True):
        if start == stop:
            continue
        if captures and _is_contiguous(before, segment, rate):
            captures[-1] = replace(captures[-1], stop=stop)
        else:
            frequency = segment.get("core:frequency")
            captures.append(Capture(start, stop, None if frequency is None else float(frequency)))
        before = segment
    return tuple(captures)


def _is_contiguous(before: _Fields, after: _Fields, rate: float | None) -> bool:
    """Whether the receiver kept its frequency and lost no samples between two segments."""
    if not before or before.get("core:frequency") != after.get("core:frequency"):
        return False
    starts = [each["core:sample_start"] for each in (before, after)]
    indices: list[Any] = [
        each.get("core:global_index", each["core:sample_start"]) for each in (before, after)
    ]
    if indices[1] - indices[0] != starts[1] - starts[0]:
        return False
    if "core:datetime" not in before or "core:datetime" not in after:
        return True
    try:
        first, second = (datetime.fromisoformat(each["core:datetime"]) for each in (before, after))
        seconds = (second - first).total_seconds()
    except (TypeError, ValueError):
        return False
    return bool(rate and abs(seconds - (starts[1] - starts[0]) / rate) < _CLOCK_JITTER_SECONDS)


def _annotations(
    notes: list[_Fields], segment_starts: list[int], origin: int, length: int
) -> tuple[Annotation, ...]:
    annotations = []
    for note in notes:
        index = note["core:sample_start"]
        start = index - origin
        # Without a count, an annotation lasts to the end of its capture.
        end = min((each for each in segment_starts if each > start), default=length)
        stop = start + note.get("core:sample_count", end - start)
        if max(start, stop) > length:
            raise SourceError(f"is truncated: it ends before its annotation at sample {index:,}")
        if not (label := str(note.get("core:label") or "").strip()):
            continue
        if start < 0:
            raise SourceError(f"has an annotation at {index}, before its first sample, {origin}")
        edges = [note.get(f"core:freq_{side}_edge") for side in ("lower", "upper")]
        given = sorted(float(edge) for edge in edges if edge is not None)
        if len(given) == 1:
            raise SourceError(f"has an annotation at {index} with one edge of its band; give both")
        annotations.append(Annotation(label, start, stop, (given[0], given[1]) if given else None))
    return tuple(annotations)
