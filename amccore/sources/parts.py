"""Which samples of a recording to receive, at which carrier, and under which label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from amccore.signals.modulation import spelling_key
from amccore.sources import SourceError
from amccore.sources.captures import Annotation, Capture, Recording
from amccore.sources.conditions import ReceiverSettings


@dataclass(frozen=True)
class Part:
    """Samples from `start` up to `stop`, all of one capture, so that no frame spans a retune."""

    start: int
    stop: int
    carrier: float | None
    """It is in Hz from the capture's centre frequency, or None if neither user nor file gives it."""
    band: tuple[float, float] | None = None
    """The edges of an annotation, in Hz from the middle of the capture."""
    label: str = ""


def whole_parts(recording: Recording, settings: ReceiverSettings) -> list[Part]:
    """Return one part for each capture that was tuned to the signal."""
    captures = recording.captures
    _check_carrier_is_clear(recording, settings, captures)
    parts = [Part(each.start, each.stop, _carrier(recording, settings, each)) for each in captures]
    if not _is_radio_frequency(recording, settings.carrier):
        return parts
    reach = ((recording.sample_rate or 0) - (settings.symbol_rate or 0)) / 2
    # Where no capture holds the signal, mixing down refuses the carrier with the reason.
    return [part for part in parts if abs(part.carrier or 0) <= reach] or parts


def annotated_parts(
    recording: Recording, settings: ReceiverSettings, classes: Sequence[str]
) -> list[Part]:
    """Return the annotations as parts, cut at each retune and labelled with one of `classes`.

    Overlapping annotations of one signal are merged, so that no sample counts twice.
    """
    if not recording.annotations:
        raise SourceError("has no annotations with a core:label; give its `label`")
    names = {spelling_key(name): name for name in classes}
    parts = []
    for note in recording.annotations:
        if (name := names.get(spelling_key(note.label))) is None:
            raise SourceError(
                f"has an annotation {note.label!r}, which is not among the trained classes "
                f"({', '.join(classes)})"
            )
        spanned = [c for c in recording.captures if c.start < note.stop and note.start < c.stop]
        if settings.carrier is not None:
            _check_carrier_is_clear(recording, settings, recording.captures)
        elif note.band is None or not _is_radio_frequency(recording, sum(note.band) / 2):
            _check_carrier_is_clear(recording, settings, spanned)
        parts += [_annotated(recording, settings, replace(note, label=name), c) for c in spanned]
    return _without_overlaps(parts)


def _is_radio_frequency(recording: Recording, hertz: float | None) -> bool:
    """An offset from the middle cannot exceed half the sample rate."""
    return abs(hertz or 0) > (recording.sample_rate or float("inf")) / 2


def _carrier(recording: Recording, settings: ReceiverSettings, capture: Capture) -> float | None:
    if settings.carrier is None or not _is_radio_frequency(recording, settings.carrier):
        return settings.carrier
    if capture.frequency is None and any(each.frequency for each in recording.captures):
        raise SourceError(
            f"has no core:frequency for its capture at sample {capture.start:,}, so the carrier "
            "cannot be found there; add it"
        )
    return settings.carrier - (capture.frequency or 0)


def _check_carrier_is_clear(
    recording: Recording, settings: ReceiverSettings, captures: Sequence[Capture]
) -> None:
    """After a retune, a signal either keeps its radio frequency or its offset from the middle."""
    frequencies = sorted({each.frequency for each in captures if each.frequency is not None})
    if len(frequencies) < 2 or settings.follow_retunes:
        return
    if not _is_radio_frequency(recording, settings.carrier):
        raise SourceError(
            f"retunes between captures, from {frequencies[0]:,.0f} to {frequencies[-1]:,.0f} Hz; "
            "give `carrier` as the signal's radio frequency, or `follow_retunes` if the signal "
            "keeps its offset from the middle"
        )


def _annotated(
    recording: Recording, settings: ReceiverSettings, note: Annotation, capture: Capture
) -> Part:
    carrier, band = _carrier(recording, settings, capture), note.band
    if band is not None:
        # The standard asks for radio frequencies where the capture has one, but does not insist.
        middle, tuned = sum(band) / 2, capture.frequency or 0
        if _is_radio_frequency(recording, middle) or not _is_radio_frequency(
            recording, middle - tuned
        ):
            band = band[0] - tuned, band[1] - tuned
        if carrier is None:
            carrier = sum(band) / 2
        elif not band[0] <= carrier <= band[1]:
            raise SourceError(
                f"has an annotation {note.label!r} at sample {note.start:,} whose band, "
                f"{band[0]:g} to {band[1]:g} Hz from the middle, does not hold the carrier; leave "
                "out `carrier`"
            )
    start, stop = max(note.start, capture.start), min(note.stop, capture.stop)
    return Part(start, stop, carrier, band, note.label)


def _without_overlaps(parts: list[Part]) -> list[Part]:
    """Merge parts that describe the same signal at the same time; their labels must agree."""
    kept: list[Part] = []
    running: list[int] = []
    for part in sorted(parts, key=lambda each: each.start):
        running = [n for n in running if kept[n].stop > part.start]
        same = [n for n in running if _holds(kept[n], part) or _holds(part, kept[n])]
        for other in (kept[n] for n in same if kept[n].label != part.label):
            raise SourceError(
                f"has annotations {other.label!r} and {part.label!r} of the same signal at sample "
                f"{part.start:,}; give each its own samples or its own band"
            )
        if same:
            kept[same[0]] = replace(kept[same[0]], stop=max(kept[same[0]].stop, part.stop))
        else:
            running.append(len(kept))
            kept.append(part)
    return kept


def _holds(part: Part, other: Part) -> bool:
    """Whether the carrier of `other` lies in the band of `part`; no band means all frequencies."""
    return part.band is None or part.band[0] <= (other.carrier or 0) <= part.band[1]
