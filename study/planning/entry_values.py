"""One entry of `signal`, `train`, `test` or `validate`: its keys, and the values that each takes."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from amccore.signals.distortions import BUILT_IN, DRAWN_KEYS, ConditionError
from amccore.sources.conditions import Source
from search_spaces import domains
from search_spaces.domains import Fixed, Grid, Range, Values
from study.planning.own_signals import BUILT_IN_KEYS
from study.planning.supplies import S, Supply
from study.spec.document import LEVEL_KEYS, Document, Key, suggestion
from study.spec.domains import read_domain
from study.spec.schema import explain

ELSEWHERE = {"recording": "a recording", "dataset": "another data set", "generated": "this"}
"""The keys that give an entry other frames than those of the study, as a message calls each."""


@dataclass(frozen=True)
class Entry:
    """The values of one entry of a section, and where each is written."""

    key: Key
    values: dict[str, Any]
    places: dict[str, Key]
    shown: frozenset[str] = frozenset()
    """Keys that its label has beside its name."""


def read_entry(document: Document, supply: Supply[Source], key: Key, written: Any) -> Entry:
    if not isinstance(written, dict):
        raise document.error(key, "must be keys with values, as in beta: {grid: [1, 2]}")
    for name, value in written.items():
        if name in ELSEWHERE:
            raise document.error((*key, name), f"{ELSEWHERE[name]} can only be an entry of test")
        if name in ("attack", "psr_db") and key[0] != "test":
            message = (
                "is for entries of test; to train against attacks, set the parameter adversary"
            )
            raise document.error((*key, name), message)
        if name not in supply.keys and (name != "name" or key == ("signal",)):
            message = f"unknown key; {suggestion(name, supply.keys)}"
            if name in BUILT_IN_KEYS:
                message = "is for generated frames; of a data set, select modulations or snr_db"
            elif name == "added_snr_db":
                message = "is for frames from a file; give snr_db"
            raise document.error((*key, name), message)
        if value is None:
            raise document.error((*key, name), "has no value; give one, or remove the key")
    if set(LEVEL_KEYS) <= set(written):
        later = max(LEVEL_KEYS, key=list(written).index)
        raise document.error((*key, later), "both snr_db and ebn0_db are given; keep one")
    return Entry(key, written, {name: (*key, name) for name in written})


def axis_of(document: Document, entry: Entry, name: str, is_own: bool) -> list[Any]:
    """The values that one key takes: those of its grid, or the one that it has."""
    key = entry.places.get(name, entry.key)
    domain = read_domain(document, key, entry.values[name])
    points = domain.points if isinstance(domain, Grid) else [entry.values[name]]
    return [
        _quantity(document, key, name, read_domain(document, key, point), is_own)
        for point in points
    ]


def _quantity(document: Document, key: Key, name: str, domain: domains.Domain, is_own: bool) -> Any:
    """`is_own` is for an argument of a user's function, which is checked with that function."""
    may_be_drawn = is_own or name in DRAWN_KEYS
    if isinstance(domain, Fixed):
        if isinstance(domain.value, bool) and not is_own:
            raise document.error(key, f"cannot be {str(domain.value).lower()}; give a value")
        if may_be_drawn and isinstance(domain.value, list):
            raise document.error(
                key, "a list is ambiguous; write {grid: [...]} to compare, {values: [...]} to mix"
            )
        any_case = isinstance(domain.value, str) and not (is_own or name in BUILT_IN)
        return domain.value.lower() if any_case else domain.value
    if isinstance(domain, Grid) or not may_be_drawn:
        raise document.error(key, "cannot be drawn per frame; give one value, or {grid: [...]}")
    if isinstance(domain, Values):
        return {"values": list(domain.values)}
    assert isinstance(domain, Range)
    if domain.step is not None:
        return {"values": list(domain.points())}
    return {"min": domain.min, "max": domain.max, "log": domain.log}


def condition_at(document: Document, supply: Supply[S], entry: Entry, values: dict[str, Any]) -> S:
    try:
        return supply.make(values)
    except ConditionError as error:
        raise document.error(entry.places.get(error.keys[0], entry.key), str(error)) from None
    except ValidationError as error:
        # Of the forms that a quantity may take, the one that was read furthest is the one meant.
        problem = max(error.errors(), key=lambda each: len(each["loc"]))
        cause = problem.get("ctx", {}).get("error")
        names = cause.keys if isinstance(cause, ConditionError) else problem["loc"][:1]
        places = [entry.places[str(name)] for name in names if name in entry.places]
        places.sort(key=lambda place: place[0] == "signal")
        message = explain(problem)
        if problem["type"] == "sequence_str":
            message = f"must be a list, as in [{problem['input']}]"
        section = entry.key if entry.key[:1] == ("test",) else ("signal",)
        raise document.error(places[0] if places else (*section, *names[:1]), message) from None
