"""`amcstudy plan` and `amcstudy models`."""

import math
from collections.abc import Iterator
from dataclasses import astuple

from amccore.models import MODELS
from amccore.parameters import Parameter
from amccore.signals.condition import Signal
from amccore.sources.conditions import Source
from study.analysis.selection import superseded
from study.cli.terminal import duration, say, show_table
from study.driver.running import Prepared
from study.planning.estimate import left_to_do, planned_seconds
from study.storage.plan import Plan
from study.storage.records import Snapshot

_RECORD_BYTES = 30e3
_DATABASE_BYTES = 3e6


def headline(prepared: Prepared) -> str:
    plan = prepared.plan
    searched, final = plan.trials * len(plan.searches), plan.seeds * len(plan.scored)
    cells = sum(len(plan.cells_of(arm)) for arm in plan.scored)
    arms = "1 arm" if len(plan.scored) == 1 else f"{len(plan.scored)} arms"
    at_most = "up to " if len(plan.looks) > 1 else ""
    runs = f"{at_most}{plan.runs} runs ({searched} search, {final} final)"
    return f"{plan.name}: {arms}, {runs}, {cells} cells"


def show_plan(prepared: Prepared) -> None:
    plan, estimates = prepared.plan, prepared.estimates
    say(headline(prepared), "bold")
    show_table(
        ["arm", "train", "searches", "runs", "cells", "time a run"],
        (
            (
                arm.label,
                arm.train,
                ", ".join(each.name for each in arm.space.searched)
                if arm.tuned_by == arm.id
                else "",
                plan.runs_of(arm),
                len(plan.cells_of(arm)),
                duration(estimates[arm.id].seconds),
            )
            for arm in plan.arms.values()
        ),
    )
    recorded = prepared.history.recorded
    snapshot = Snapshot(plan, recorded.runs if recorded else {})
    left = left_to_do(snapshot)
    seconds = sum(each.seconds(estimates[arm]) for arm, each in left.items())
    slots = prepared.local_slots
    # The weights stand in models/ and again among MLflow's artifacts.
    disk = sum(2 * plan.seeds * estimates[arm.id].weight_bytes for arm in plan.scored)
    disk += plan.runs * _RECORD_BYTES + _DATABASE_BYTES
    say()
    say(
        f"Time:   roughly {duration(seconds / slots)} on this CPU, {slots} at a time, if none is pruned"
    )
    if len(plan.looks) > 1:
        most = sum(planned_seconds(plan, arm, estimates[arm.id]) for arm in plan.arms.values())
        say(
            f"Seeds:  judged at {', '.join(map(str, plan.looks))}. That time is up to the next look; "
            f"all of them take roughly {duration(most / slots)}"
        )
    say(f"Memory: roughly {max(e.memory_bytes for e in estimates.values()) / 1e9:.1f} GB a run")
    say(f"Disk:   roughly {disk / 1e6:,.0f} MB in {prepared.folder}")
    for description in dict.fromkeys(
        each.description for each in prepared.externals.files.datasets
    ):
        say(description)
    others = (cell.unknown for cells in plan.cells.values() for cell in cells)
    if unknown := sorted({name for each in others if each for name in each.modulations}):
        say(f"Not trained on, and so scored as unknown signals, by auroc: {', '.join(unknown)}.")
    if any(map(_is_only_rotated, _conditions(plan))):
        say(
            "With one antenna, channel: per_frame is only a random phase. For a gain that varies, "
            "give fading: rayleigh."
        )
    if recorded is not None:
        left_out = superseded(snapshot)
        runs = [run for run in recorded.runs.values() if run.id not in left_out]
        running = sum(run.status == "running" for run in runs)
        say(f"Kept:   {len(runs) - running} runs that have ended and {running} to resume")
        trials, finals, rescored = map(sum, zip(*map(astuple, left.values()), strict=True))
        at_most = "up to " if trials else ""
        say(f"To do:  {trials} trials, {at_most}{finals} final runs, and {rescored} to score again")
    show_superseded(prepared)


def _conditions(plan: Plan) -> Iterator[Source]:
    yield from (arm.signal for arm in plan.arms.values())
    yield from (cell.signal for cells in plan.cells.values() for cell in cells)


def _is_only_rotated(signal: Source) -> bool:
    if not isinstance(signal, Signal):
        return False
    return (signal.tx, signal.rx, signal.channel, signal.fading) == (1, 1, "per_frame", "none")


def show_superseded(prepared: Prepared) -> None:
    for cause, count in prepared.history.newly_superseded(prepared.plan).items():
        say(
            f"A change of {cause} supersedes {count} of the folder's runs. They stay on disk, and "
            "undoing the change brings them back."
        )
    plan = prepared.plan
    if full := [arm.label for arm in plan.searches if plan.drawn_elsewhere(arm) == plan.trials]:
        say(
            f"The kept trials use up the budget of {', '.join(full[:5])}, so none will try values that "
            "were added. Raise search.trials for that."
        )


def show_models() -> None:
    for name, model in MODELS.items():
        rows = ((p.name, p.default, _allowed(p), _about(p)) for p in model.parameters)
        show_table(["parameter", "default", "allowed", "meaning"], rows, f"{name}: {model.about}")


def _allowed(parameter: Parameter) -> str:
    if isinstance(parameter.default, bool):
        return "true, false"
    if isinstance(parameter.default, str):
        return ", ".join(parameter.choices) or "text"
    high = "or more" if parameter.high == math.inf else f"to {parameter.high:g}"
    return f"{parameter.low:g} {high}" + (", odd" if parameter.odd else "")


def _about(parameter: Parameter) -> str:
    layers = f"; one value, or a list of {parameter.layers}" if parameter.layers else ""
    needs = parameter.needs
    return (
        parameter.about + layers + (f"; with {needs[0]} {' or '.join(needs[1])}" if needs else "")
    )
