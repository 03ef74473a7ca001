"""The key `dataset` of a study file: a path, or a mapping that says where the arrays lie."""

import math
import re
from collections.abc import Callable
from typing import Any

from amccore.sources.conditions import SPLITS
from amccore.sources.containers import SUFFIXES
from amccore.sources.layout import ROLES, Layout, Location, Part
from study.spec.document import Document, Key, suggestion

DatasetEntry = Any
"""`layout_of` checks it."""

_PART_KEYS = ("file", "frames", "labels", "snr_db")
_KEYS = (*_PART_KEYS, "classes", "snr_step", *SPLITS)
_IN_FILE = re.compile(rf"(.+?(?:{'|'.join(map(re.escape, SUFFIXES))}))(?::(.+))?", re.I)


def relocated(written: Any, moved: Callable[[str], str]) -> Any:
    """The value of the key, with `moved` applied to each path in it.

    >>> relocated({"file": "a.h5", "frames": "iq", "labels": "b.csv:mode"}, "../{}".format)
    {'file': '../a.h5', 'frames': 'iq', 'labels': '../b.csv:mode'}
    """
    if isinstance(written, str):
        return moved(written)
    found = dict(written)
    for key, value in written.items():
        if key in ("file", *SPLITS) and value is not None:
            found[key] = relocated(value, moved)
        elif isinstance(value, str) and (match := _IN_FILE.fullmatch(value)):
            found[key] = moved(match[1]) + value[match.end(1) :]
    return found


def layout_of(document: Document, written: Any, key: Key = ("dataset",)) -> Layout:
    """What the value of the key says, with its paths as they are written."""
    whole = _mapping(document, key, written, _KEYS)
    splits = [split for split in SPLITS if split in whole]
    shared: dict[str, Any] = {name: whole[name] for name in ("file", "snr_db") if name in whole}
    if isinstance(classes := whole.get("classes"), str):
        shared["classes"] = classes
    if not splits:
        parts = [
            _part(document, key, None, {n: whole[n] for n in _PART_KEYS if n in whole} | shared)
        ]
    else:
        _check_splits(document, key, whole)
        parts = []
        for split in splits:
            own = _mapping(document, (*key, split), whole[split], _PART_KEYS)
            parts.append(_part(document, (*key, split), split, shared | own))
    step = whole.get("snr_step")
    if step is not None and (type(step) not in (int, float) or not 1e-4 <= step < math.inf):
        raise document.error((*key, "snr_step"), f"must be a positive number of dB, not {step!r}")
    is_listed = classes is not None and not isinstance(classes, str)
    names = _class_names(document, (*key, "classes"), classes) if is_listed else ()
    if isinstance(classes, dict):
        pairs = sorted(zip(map(str, classes), names, strict=True))
        return Layout(parts=tuple(parts), name_of_label=tuple(pairs), snr_step=step)
    return Layout(parts=tuple(parts), class_names=names, snr_step=step)


def _mapping(document: Document, key: Key, written: Any, known: tuple[str, ...]) -> dict[str, Any]:
    if isinstance(written, str) and written:
        return {"file": written}
    if not isinstance(written, dict):
        raise document.error(
            key,
            f"must be a path, or a mapping such as {{frames: X.npy, labels: Y.npy}}, not {written!r}",
        )
    for name in written:
        if name not in known:
            raise document.error((*key, name), f"unknown key; {suggestion(str(name), known)}")
    return {name: value for name, value in written.items() if value is not None}


def _check_splits(document: Document, key: Key, whole: dict[str, Any]) -> None:
    for name in ("frames", "labels", "snr_db"):
        if whole.get(name, False) is not False:
            raise document.error(
                (*key, name),
                "cannot stand beside your own splits; give it under train and test",
            )
    for split in ("train", "test"):
        if split not in whole:
            raise document.error(
                (*key, split),
                "is missing; your own splits are train and test, and may have val",
            )


def _part(document: Document, key: Key, split: str | None, written: dict[str, Any]) -> Part:
    file = written.get("file")
    if file is not None and not (isinstance(file, str) and file):
        raise document.error((*key, "file"), f"must be a path, not {file!r}")
    values: dict[str, Any] = {"split": split, "file": file}
    for role in ROLES:
        if role == "snr_db" and written.get(role) is False:
            values[role] = False
        elif role in written:
            place = (*key[:-1], role) if split and role == "classes" else (*key, role)
            values[role] = _location(document, place, written[role], file)
        elif file is None and role in ("frames", "labels"):
            raise document.error((*key, role), "is missing; add it, or the file that has them")
    return Part(**values)


def _location(document: Document, key: Key, written: Any, file: str | None) -> Location:
    if isinstance(written, str) and (match := _IN_FILE.fullmatch(written)):
        return Location(file=match[1], name=match[2] and match[2].strip())
    if type(written) in (str, int) and written != "" and file is not None:
        return Location(file=file, name=str(written))
    raise document.error(
        key,
        f"must be FILE or FILE:NAME, or a NAME beside the key file, not {written!r}; a file ends in "
        f"{', '.join(SUFFIXES)}",
    )


def _class_names(document: Document, key: Key, written: Any) -> tuple[str, ...]:
    names = list(written.values()) if isinstance(written, dict) else written
    if not isinstance(names, list) or not names or any(type(n) not in (str, int) for n in names):
        raise document.error(
            key,
            "must be names, as in [bpsk, qpsk] or {0: bpsk, 10: qpsk}, or an array that has them",
        )
    if len(set(found := tuple(str(name).strip() for name in names))) < len(found):
        raise document.error(key, "has a name twice; give each class its own")
    return found
