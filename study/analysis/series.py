"""Curves of accuracy against SNR: which arms and cells form one, and what each seed scored."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from amccore.sources.conditions import Recorded, Source, Stored
from study.analysis.selection import Winners, final_settings, standing_winners, with_final_runs
from study.analysis.statistics import at_chance
from study.storage.plan import Arm, Cell, Plan, apart_from_level, digest
from study.storage.records import Run, Snapshot

WORST_CASE = "worst case"


def correct_of(arm: Arm, counts: tuple[int, ...]) -> int:
    return sum(counts[:: len(arm.signal.modulations) + 1])


def own_frames(cells: list[tuple[Cell, int]], seeds: int) -> float:
    """The independent frames that each seed adds to a mean over these cells, given with their frames.

    All seeds are scored on the same frames of a file. Generated cells hold the same symbols and noise,
    scaled, and count as one set of frames. So do a file's cells, unless each has an SNR of its own.
    """
    each = [frames if cell.signal.generated else frames / seeds for cell, frames in cells]
    if len(each) == 1 or not _are_disjoint([cell.signal for cell, _ in cells]):
        return min(each)
    return len(each) ** 2 / sum(1 / frames for frames in each)


def _file_of(signal: Source) -> str | None:
    return signal.sha256 if isinstance(signal, Stored) else None


def _are_disjoint(signals: list[Source]) -> bool:
    levels = defaultdict(list)
    for signal in signals:
        levels[_file_of(signal)].append(signal.level_db)
    return None not in levels and all(
        len(own) in (1, len({each for each in own if isinstance(each, float)}))
        for own in levels.values()
    )


@dataclass(frozen=True)
class CurvePoint:
    """One arm in one cell."""

    arm: Arm
    cell: Cell
    frames: int
    correct: dict[int, int]
    """By seed."""
    failed: set[int]
    """The seeds that have no score here because their runs failed or diverged."""
    guessing: set[int]
    """The seeds whose training ended no better than a guess."""

    def own_frames(self, seeds: int) -> float:
        return own_frames([(self.cell, self.frames)], seeds)

    def mean_accuracy(self, seeds: list[int]) -> float:
        return sum([self.correct[seed] / self.frames for seed in seeds]) / len(seeds)

    @property
    def level(self) -> float | None:
        level = self.cell.signal.level_db
        return level if isinstance(level, float) else None


@dataclass
class Curve:
    """A series under one test condition; its points are by cell id, in the order of their SNR."""

    condition: str
    points: dict[str, CurvePoint]

    @property
    def first(self) -> CurvePoint:
        return next(iter(self.points.values()))

    @cached_property
    def best_accuracy(self) -> float:
        """The highest of its points' means; 0 until one is scored."""
        scored = (point for point in self.points.values() if point.correct)
        return max((point.mean_accuracy(list(point.correct)) for point in scored), default=0)

    def seeds(self, cells: list[str]) -> set[int]:
        """Those that were scored in all these cells."""
        return set.intersection(*(set(self.points[cell].correct) for cell in cells))

    def failed(self, cells: list[str]) -> set[int]:
        return {seed for cell in cells for seed in self.points[cell].failed}

    def guessing(self, cells: list[str]) -> set[int]:
        return {seed for cell in cells for seed in self.points[cell].guessing}

    def own_frames(self, cells: list[str], seeds: int) -> float:
        points = (self.points[cell] for cell in cells)
        return own_frames([(point.cell, point.frames) for point in points], seeds)

    def accuracies(self, cells: list[str], seeds: list[int]) -> list[float]:
        """For each seed, the mean over the cells."""
        points = [self.points[cell] for cell in cells]
        by_cell = [[point.correct[seed] / point.frames for seed in seeds] for point in points]
        return [sum(of_seed) / len(points) for of_seed in zip(*by_cell, strict=True)]

    def lowest(self, cells: list[str], seeds: list[int]) -> list[float]:
        """For each seed, the accuracy in its worst cell."""
        points = [self.points[cell] for cell in cells]
        return [min(point.correct[seed] / point.frames for point in points) for seed in seeds]


@dataclass
class Series:
    """An arm; or the arms that differ only in the one SNR that each was trained and tested at."""

    label: str
    train: str
    arms: list[Arm]
    curves: list[Curve] = field(default_factory=list)

    @property
    def arm(self) -> Arm:
        return self.arms[0]

    @cached_property
    def all_cells(self) -> Curve:
        return Curve(WORST_CASE, {k: v for curve in self.curves for k, v in curve.points.items()})

    @cached_property
    def trained_levels(self) -> str:
        level = "each" if len(self.arms) > 1 else repr(self.arm.signal.level_db)
        return f"{self.arm.signal.level_key} {level}"

    @cached_property
    def training(self) -> str:
        """The same for all series of one training condition."""
        return self.training_under(self.arm.signal)

    def training_under(self, signal: Source) -> str:
        """As `training`, had this series been trained under `signal` but at its own SNRs."""
        return f"{apart_from_level(signal)} {self.trained_levels} {self.arm.training_size}"


def final_runs(snapshot: Snapshot, winners: Winners | None = None) -> dict[str, list[Run]]:
    """By arm, those of `winners`; by default, those that stand for it.

    An ablation is left out unless it is known to differ from its winner. In a series of several arms
    that differs at some SNRs only, the winner's runs stand in at the others.
    """
    plan, winners = snapshot.plan, standing_winners(snapshot) if winners is None else winners
    chosen, settings = with_final_runs(snapshot, winners), final_settings(plan, winners)
    moved = _grouped(plan, [arm for arm in plan.scored if arm.ablation is not None])
    shown = {arm.id for arms in moved if any(each.id in settings for each in arms) for arm in arms}
    found: dict[str, list[Run]] = {}
    for arm in plan.scored:
        if arm.ablation is None or arm.id in settings:
            runs = snapshot.by_arm[arm.id]
            found[arm.id] = [run for run in runs if run.stage == "final" and run.id in chosen]
        elif arm.id in shown:
            found[arm.id] = found[arm.ablation.of]
    return found


def failed_seeds(runs: list[Run]) -> set[int]:
    return {run.seed for run in runs if run.status in ("failed", "diverged")}


def guessing_seeds(plan: Plan, arm: Arm, runs: list[Run]) -> set[int]:
    """Those whose validation accuracy ended no better than naming the majority class."""
    frames, guess = arm.signal.frame_count("val", plan.val_frames), arm.signal.majority_fraction
    return {
        run.seed
        for run in runs
        if run.status == "complete"
        and len(arm.signal.modulations) > 1
        and at_chance(round((run.objective("val_accuracy") or 0) * frames), frames, guess)
    }


def all_series(plan: Plan, finals: dict[str, list[Run]]) -> list[Series]:
    groups = _grouped(plan, [plan.arms[each] for each in finals])
    return [_series(plan, arms, finals) for arms in groups]


def _grouped(plan: Plan, arms: list[Arm]) -> list[list[Arm]]:
    """By series."""
    groups: dict[str, list[Arm]] = defaultdict(list)
    for arm in arms:
        level = (arm.signal.level_key, arm.signal.level_db)
        stays = isinstance(level[1], float) and all(
            (cell.signal.level_key, cell.signal.level_db) == level
            for cell in plan.cells_of(arm)
            if _follows_trained_level(arm, cell)
        )
        rest = [arm.variant, arm.training_size, apart_from_level(arm.signal), level[0]]
        rest.append(arm.condition)
        groups[digest(rest) if stays else arm.id].append(arm)
    return list(groups.values())


def _follows_trained_level(arm: Arm, cell: Cell) -> bool:
    """Whether the cell's SNR can be that of training, since its frames have the same source."""
    return not isinstance(cell.signal, Recorded) and _file_of(cell.signal) == _file_of(arm.signal)


def by_arm(everything: list[Series]) -> dict[str, Series]:
    return {arm.id: series for series in everything for arm in series.arms}


def _series(plan: Plan, arms: list[Arm], finals: dict[str, list[Run]]) -> Series:
    first = arms[0]
    series = Series(first.label, first.train, arms)
    if len(arms) > 1:
        shared = f"each {first.signal.level_key}"
        train = f"{first.condition}, {shared}" if first.condition else shared
        series = Series(first.label.removesuffix(first.train) + train, train, arms)
    by_condition: dict[str, dict[str, CurvePoint]] = defaultdict(dict)
    for arm in arms:
        failed, guessing = failed_seeds(finals[arm.id]), guessing_seeds(plan, arm, finals[arm.id])
        for cell in plan.cells_of(arm):
            scored = (run for run in finals[arm.id] if cell.id in run.scores)
            correct = {run.seed: correct_of(arm, run.scores[cell.id]) for run in scored}
            # Another source gives the same cell for all arms of the series, and no point of their curve.
            is_shared = len(arms) > 1 and not _follows_trained_level(arm, cell)
            own = f" (trained: {arm.train})" if is_shared else ""
            lost = failed - correct.keys()
            point = CurvePoint(arm, cell, plan.frames_in(cell), correct, lost, guessing)
            by_condition[cell.condition + own][cell.id + own] = point
    for condition, points in by_condition.items():
        ordered = sorted(points.items(), key=lambda item: item[1].level or 0)
        series.curves.append(Curve(condition, dict(ordered)))
    return series
