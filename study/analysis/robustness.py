"""How each series fares under each test condition, and what it loses to matched training."""

from dataclasses import dataclass

from study.analysis.series import Curve, Series
from study.analysis.statistics import Estimate, mean_accuracy, paired_difference, snr_for

TARGET = 0.9


@dataclass(frozen=True)
class Robustness:
    """A summary of one curve of accuracy against SNR. Accuracies are from 0 to 1, and SNRs in dB."""

    seeds: int
    mean: Estimate
    worst_accuracy: float
    worst_db: float | None
    db_for_90: float | None
    db_for_90_or_less: bool
    mismatch: Estimate | None


class Matched:
    """Finds the curve of the same method that was trained under a curve's test condition."""

    def __init__(self, everything: list[Series]) -> None:
        self._series = {
            (series.arm.variant, series.training_under(series.arm.signal.in_effect())): series
            for series in everything
        }

    def of(self, series: Series, curve: Curve) -> Curve | None:
        """Return the matched counterpart of `curve`, or None if the study trained none."""
        cell = curve.first.cell
        if cell.matched:
            return curve
        twin = self._series.get(
            (series.arm.variant, series.training_under(cell.signal.in_effect()))
        )
        return same_cells(twin, curve) if twin else None


def same_cells(series: Series, curve: Curve) -> Curve | None:
    """The curve of `series` that shares the most cells with `curve`, if any does."""
    best = max(series.curves, key=lambda own: len(own.points.keys() & curve.points.keys()))
    return best if best.points.keys() & curve.points.keys() else None


def shared(*curves: Curve) -> tuple[list[str], list[int]]:
    """The cells that all these curves have, and the seeds that were scored in all of them."""
    cells = [cell for cell in curves[0].points if all(cell in each.points for each in curves)]
    seeds = set.intersection(*(each.seeds(cells) for each in curves)) if cells else set()
    return cells, sorted(seeds)


def robustness(curve: Curve, matched: Curve | None) -> Robustness | None:
    """Summarise `curve`, or return None until a seed has been scored on all of it.

    The mismatch loss is measured against `matched`, the curve that `Matched.of` finds.
    """
    cells, seeds = shared(curve)
    if not seeds:
        return None
    frames = curve.own_frames(cells, len(seeds))
    means = [curve.points[cell].mean_accuracy(seeds) for cell in cells]
    snrs_db = [curve.points[cell].level for cell in cells]
    known = [snr_db for snr_db in snrs_db if snr_db is not None]
    return Robustness(
        seeds=len(seeds),
        mean=mean_accuracy(curve.accuracies(cells, seeds), frames),
        worst_accuracy=min(means),
        worst_db=snrs_db[means.index(min(means))],
        db_for_90=snr_for(TARGET, known, means) if known else None,
        db_for_90_or_less=bool(known) and snr_for(TARGET, known[:1], means[:1]) is not None,
        mismatch=_mismatch(curve, matched),
    )


def _mismatch(curve: Curve, matched: Curve | None) -> Estimate | None:
    if matched is None:
        return None
    if matched is curve:
        return Estimate(0.0)
    cells, seeds = shared(curve, matched)
    if not seeds:
        return None
    pair = matched.accuracies(cells, seeds), curve.accuracies(cells, seeds)
    return paired_difference(*pair, curve.own_frames(cells, len(seeds)))
