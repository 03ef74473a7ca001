"""Crossing methods with training conditions and set sizes into a plan."""

from dataclasses import asdict
from functools import partial
from typing import Any

from amccore.parameters import Parameter
from amccore.signals.perturbation import ATTACK_VERSION
from amccore.sources.conditions import Source, Trainable, attack_in
from search_spaces.domains import Fixed, Grid
from search_spaces.space import Value
from study.planning.ablations import ablations, check_ablated
from study.planning.conditions import (
    test_conditions,
    training_conditions,
    validation_conditions,
)
from study.planning.entries import check_entries_are_apart, of_its_sizes, taken_conditions
from study.planning.externals import Externals
from study.planning.history import History
from study.planning.labels import Condition
from study.planning.methods import Variant, variants
from study.planning.metrics import own_metrics
from study.planning.spaces import MAX_ARMS
from study.plugins.sources import chosen_code, short_name
from study.spec.document import Document, suggestion
from study.spec.domains import read_domain
from study.spec.schema import MAX_FRAMES, StudyFile
from study.storage.plan import Arm, Cell, Plan, apart_from_level, digest, signal_values

MAX_RUNS = 100_000
MAX_SCORES = 5_000_000
MAX_CELLS = 100_000


def make_plan(
    document: Document, spec: StudyFile, externals: Externals, history: History
) -> tuple[Plan, dict[str, Variant]]:
    """The plan, and the variant that each arm came from."""
    methods = variants(document, spec, externals)
    conditions = training_conditions(document, externals, ("train",), spec.train)
    sizes = _training_sizes(document, spec)
    reached = [
        {each.text for each in taken_conditions(document, variant, conditions)}
        for variant in methods
    ]
    if (count := sum(map(len, reached)) * len(sizes)) > MAX_ARMS:
        raise document.error((), f"{count:,} arms; the limit is {MAX_ARMS:,}, so use smaller grids")
    check_ablated(document, spec.ablate, methods)
    tuning = _tuning_condition(document, spec, externals)
    cells = _cells(document, spec, externals, conditions)
    arms: dict[str, Arm] = {}
    origins: dict[str, Variant] = {}
    arm_of = partial(_arm, document, spec, externals, history)
    for variant, taken in zip(methods, reached, strict=True):
        made: list[Arm] = []
        if tuning is not None and variant.point.space.searched:
            made.append(arm_of(variant, tuning, sizes[0], ["tuning"], scored=False))
        tuner = made[0] if made else None
        made += [
            arm_of(variant, condition, size, [*size_name, *name], tuner)
            for condition, name in zip(conditions, _names(conditions), strict=True)
            if condition.text in taken
            for size in sizes
            for size_name in [[f"frames={size or 'all'}"] if len(sizes) > 1 else []]
        ]
        made = of_its_sizes(document, variant, made)
        made += [
            each
            for arm in made
            if arm.cells is not None and spec.ablate
            for each in ablations(arm, variant, spec.ablate, history)
        ]
        for arm in made:
            arms.setdefault(arm.id, arm)
            origins.setdefault(arm.id, variant)
        if spec.ablate and len(arms) > MAX_ARMS:
            raise document.error(("ablate",), f"gives over {MAX_ARMS:,} arms; ablate fewer values")
    check_entries_are_apart(document, arms, origins)
    externals.signals.check_all_reached()
    metrics = own_metrics(document, spec, externals.references, arms.values())
    plan = Plan(
        name=spec.name,
        arms=arms,
        cells=cells,
        val_frames=spec.frames.val,
        test_frames=spec.frames.test,
        trials=spec.search.trials,
        sampler=spec.search.sampler,
        pruner=spec.search.pruner if len(spec.objective) == 1 else "none",
        objectives=tuple(spec.objective),
        seeds=spec.most_seeds,
        least_seeds=None if isinstance(spec.seeds, int) else spec.seeds.min,
        baseline=_baseline(document, spec, methods),
        margin=spec.margin,
        resources=spec.resources,
        metrics=metrics,
        code=externals.references.stored,
        keep_predictions=spec.keep_predictions,
    )
    if plan.runs > MAX_RUNS:
        key = ("search", "trials") if plan.searches else ("seeds",)
        raise document.error(key, f"{plan.runs:,} runs; the limit is {MAX_RUNS:,}, so lower it")
    if (count := plan.seeds * sum(len(plan.cells_of(arm)) for arm in plan.scored)) > MAX_SCORES:
        raise document.error(("test",), f"{count:,} scores; use fewer cells to get {MAX_SCORES:,}")
    return plan, origins


def _names(conditions: list[Condition[Trainable]]) -> list[list[str]]:
    """What an arm's label says of each condition: no more than tells them apart."""
    levels = {(each.signal.level_key, each.signal.level_db) for each in conditions}
    if len(conditions) == 1:
        return [[]]
    return [[each.brief if len(levels) == 1 and each.brief else each.text] for each in conditions]


def _training_sizes(document: Document, spec: StudyFile) -> list[int | None]:
    """Frames of each class; None stands for all that a data set has."""
    key = ("frames", "train")
    if spec.dataset is not None and "train" not in spec.frames.model_fields_set:
        return [None]
    domain = read_domain(document, key, spec.frames.train)
    if not isinstance(domain, Fixed | Grid):
        raise document.error(key, "cannot be searched; give a number, or {grid: [...]}")
    count = Parameter("train", 0, "frames of each class", low=2, high=MAX_FRAMES)
    try:
        sizes = domain.points if isinstance(domain, Grid) else [domain.value]
        return [
            None if spec.dataset is not None and size == "all" else int(count.checked(size))
            for size in sizes
        ]
    except ValueError as error:
        raise document.error(key, str(error)) from None


def _tuning_condition(
    document: Document, spec: StudyFile, externals: Externals
) -> Condition[Trainable] | None:
    if spec.search.condition is None:
        return None
    key = ("search", "condition")
    found = training_conditions(document, externals, key, spec.search.condition)
    if len(found) > 1:
        raise document.error(key, "must be one condition; give each gridded key one value here")
    return found[0]


def _cells(
    document: Document,
    spec: StudyFile,
    externals: Externals,
    conditions: list[Condition[Trainable]],
) -> dict[str, tuple[Cell, ...]]:
    cells: dict[str, tuple[Cell, ...]] = {}
    for trained in conditions:
        cells[digest(signal_values(trained.signal))] = tuple(
            Cell(
                id=_cell_id(test, spec.frames.test),
                unknown=test.unknown,
                signal=test.signal,
                text=test.text,
                condition=test.without_level,
                matched=apart_from_level(test.signal.in_effect())
                == apart_from_level(trained.signal.in_effect()),
            )
            for test in test_conditions(document, externals, trained)
        )
        if sum(map(len, cells.values())) > MAX_CELLS:
            raise document.error(("test",), f"over {MAX_CELLS:,} train and test pairs; use fewer")
    return cells


def _cell_id(test: Condition[Source], frames: int) -> str:
    unknown = [] if test.unknown is None else [signal_values(test.unknown.in_effect())]
    version = [ATTACK_VERSION] if attack_in(test.signal) else []
    return digest([signal_values(test.signal.in_effect()), frames, *unknown, *version])


def _arm(
    document: Document,
    spec: StudyFile,
    externals: Externals,
    history: History,
    variant: Variant,
    condition: Condition[Trainable],
    size: int | None,
    told_apart_by: list[str],
    tuner: Arm | None = None,
    *,
    scored: bool = True,
) -> Arm:
    space, checked = variant.point.space, spec.validation is not None
    validation = tuple(validation_conditions(document, externals, condition) if checked else ())
    signal, frames = externals.files.sized(condition.signal, size)
    identity: dict[str, Any] = {
        "methods": variant.method,
        "parameters.model": [variant.source.name, history.code_version(variant.source)],
        **{f"signal.{key}": value for key, value in signal_values(signal).items()},
        "frames.train": frames,
        "frames.val": spec.frames.val,
        "validate": sorted(digest(signal_values(each)) for each in validation),
        "objective": spec.objective,
        **_space_identity(variant),
    }
    if code := _code_identity(variant):
        identity["parameters.code"] = code
    if space.searched:
        identity["search.sampler"] = spec.search.sampler
        identity["search.pruner"] = spec.search.pruner
    if not scored:
        identity["search.condition"] = "tunes"
    elif tuner is not None:
        identity["search.condition"] = tuner.id
    arm_id = history.arm_id(variant.method, identity)
    parts = [variant.method, *(f"{key}={value}" for key, value in variant.grid.items())]
    return Arm(
        id=arm_id,
        identity=identity,
        label=" | ".join(parts + told_apart_by),
        method=variant.method,
        variant=" | ".join(parts),
        model=variant.source,
        signal=signal,
        train=condition.text,
        condition=condition.without_level,
        train_frames=signal.frame_count("train", frames) // len(signal.modulations),
        space=space,
        grid=variant.grid,
        defaults={
            name: each.default
            for each in variant.model.parameters
            for name in (each.name, *each.columns)
            if name in variant.grid
        },
        validation=validation,
        cells=digest(signal_values(condition.signal)) if scored else None,
        tuned_by=tuner.id if tuner else arm_id if space.searched else None,
    )


def _space_identity(variant: Variant) -> dict[str, Any]:
    """Settings at their default are left out, so that a new parameter renames no old arm."""
    defaults = {c: each.default for each in variant.model.parameters for c in each.columns}
    space = variant.point.space
    values: dict[str, Any] = {k: v for k, v in space.fixed.items() if v != defaults[k]}
    for dimension in space.dimensions:
        if dimension.varies or dimension.ends()[0] != dimension.default:
            values[dimension.name] = [asdict(dimension.domain), dimension.when]
    return {f"parameters.{name}": value for name, value in values.items()}


def _code_identity(variant: Variant) -> dict[str, str]:
    """The versions of the user's functions, other than the model, that the arm can choose."""
    examples = variant.point.space.examples() if variant.source.options else []
    return {name: v for each in examples for name, v in chosen_code(variant.source, each).items()}


def _baseline(document: Document, spec: StudyFile, methods: list[Variant]) -> dict[str, Value]:
    if spec.baseline is None:
        return {}
    wanted = spec.baseline if isinstance(spec.baseline, dict) else {"method": str(spec.baseline)}
    wanted = {key: short_name(value) for key, value in wanted.items()}
    marks = [{"method": variant.method, **variant.grid} for variant in methods]
    for mark in marks:
        if wanted and all(key in mark and mark[key] == value for key, value in wanted.items()):
            return {key: mark[key] for key in wanted}
    names = {variant.method for variant in methods}
    if "method" in wanted and str(wanted["method"]) not in names:
        message = f"is not a method; {suggestion(str(wanted['method']), names)}"
    else:
        message = "matches no arm; give a method, or grid values as in {se_reduction: 4}"
    raise document.error(("baseline",), message)
