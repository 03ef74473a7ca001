"""A final run, loaded as a classifier of I/Q frames."""

from functools import cache, cached_property
from os import PathLike

import numpy as np
from scipy.special import softmax

from amccore.models import build
from amccore.parameters import with_defaults
from amccore.signals.user_steps import Library
from amccore.sources.conditions import Trainable, received, unit_power
from study.analysis.selection import merit, selected
from study.errors import BadInput
from study.planning.planner import check_weights_apply
from study.plugins.components import library_for, resolve
from study.spec.document import suggestion
from study.storage.folder import Folder
from study.storage.records import Run, Snapshot
from study.storage.store import Store

_SAMPLES_AT_ONCE = 2**18
_LEAST_OF_TRAINED_POWER = 0.5
_MOST_OVER_TRAINED_POWER = 100


class LoadedClassifier:
    """`classes` are its class names, and `signal` is the condition that it was trained under."""

    def __init__(self, folder: str | PathLike[str], run: str | None = None) -> None:
        store = Store(Folder.existing(folder))
        snapshot = store.snapshot()
        record = _find(snapshot, run)
        arm = snapshot.plan.all_arms[record.arm]
        self.study, self.run_id, self.signal = snapshot.plan.name, record.id, arm.signal
        self.classes, self._code = tuple(arm.signal.modulations), snapshot.plan.code
        try:
            model = resolve(arm.model)
        except ImportError as error:
            raise BadInput(f"cannot load {arm.model.name}: {error}") from None
        # The model may have gained parameters since the run.
        self.settings = with_defaults(model.parameters, record.settings)
        self.extractor = model.extractor(self.settings)
        if self.extractor.feature.sees_channel:
            raise BadInput(
                f"{record.id} is a reference for simulated frames; choose a trained model"
            )
        check_weights_apply(arm)
        try:
            self.classifier = build(model, arm.signal, self.settings, seed=record.seed)
            self.classifier.load(store.read_weights(record) or b"")
        except (RuntimeError, ValueError) as error:
            raise BadInput(f"cannot load {record.id}: {error}") from None

    @cached_property
    def library(self) -> Library:
        """The user's own noise and impairment, which `generate` needs for frames of `signal`."""
        return library_for([self.signal], self._code)

    def inputs(self, iq: np.ndarray) -> np.ndarray:
        """What the model is fed, for complex (frames, rx, samples); one antenna needs no axis."""
        iq, shape = np.asarray(iq), self.signal.frame_shape
        iq = iq[:, None] if iq.ndim == 2 and shape[0] == 1 else iq
        if not np.iscomplexobj(iq) or iq.shape[1:] != shape:
            raise ValueError(
                f"expected complex frames of shape (frames, {shape[0]}, {shape[1]}), "
                f"not {iq.dtype} of {iq.shape}"
            )
        if not np.isfinite(iq).all():
            raise ValueError("the frames have NaN or infinite samples")
        if not self.signal.generated:
            iq = unit_power(iq)
        elif not self.extractor.feature.any_scale:
            _check_power(iq, self.signal)
        return self.extractor(received(iq.astype(np.complex64), self.signal))

    def probabilities(self, iq: np.ndarray) -> np.ndarray:
        """float64 (frames, classes), in the order of `classes`. Each row sums to 1."""
        size = max(1, _SAMPLES_AT_ONCE // int(np.prod(self.signal.frame_shape)))
        parts = (self.inputs(iq[n : n + size]) for n in range(0, len(iq), size))
        scores = [np.empty((0, len(self.classes))), *map(self.classifier.scores, parts)]
        return np.asarray(softmax(np.concatenate(scores), axis=1))

    def predict(self, iq: np.ndarray) -> np.ndarray:
        """The class name of each frame."""
        return np.asarray(np.array(self.classes)[self.probabilities(iq).argmax(1)])


def _check_power(iq: np.ndarray, trained: Trainable) -> None:
    """Noise only adds to a signal's power of 1, and by little more than it did in training."""
    power = float(np.mean(np.square(np.abs(iq), dtype=float))) if iq.size else 1.0
    least, most = trained.usual_powers
    if not _LEAST_OF_TRAINED_POWER * least <= power <= _MOST_OVER_TRAINED_POWER * most:
        raise ValueError(
            f"the frames have a mean power of {power:.3g}, and this model expects a signal of power 1 "
            "plus the noise; scale them to a power of 1 + 10 ** (-snr_db / 10)"
        )


def _find(snapshot: Snapshot, name: str | None) -> Run:
    """A final run by its id; or the seed of one arm that did best on validation frames."""
    plan, chosen = snapshot.plan, selected(snapshot)
    if not isinstance(name, str | None):
        raise BadInput(f"run must be a run's id or a method's name, not {name!r}")
    if name in snapshot.runs and snapshot.runs[name].weights is not None:
        return snapshot.runs[name]
    usable = [r for r in snapshot.runs.values() if r.weights is not None and r.id in chosen]
    if not usable:
        raise BadInput(f"{plan.name} has no trained final run yet; `amcstudy run` makes them")

    @cache
    def names(arm_id: str) -> set[str | None]:
        if (arm := plan.arms[arm_id]).ablation is not None:
            return {arm.id, arm.label}
        winners = {each.id for each in snapshot.by_arm.get(arm.tuned_by or "", ())} & chosen
        trials = {each for each in winners if snapshot.runs[each].stage == "search"}
        return {None, arm.id, arm.label, arm.method, *trials}

    found = [run for run in usable if name in names(run.arm)]
    if not found and name in snapshot.runs:
        raise BadInput(f"{name} has no weights; name a final run that does, such as {usable[0].id}")
    if not found:
        known = {run.id for run in usable} | {plan.arms[run.arm].method for run in usable}
        raise BadInput(f"{plan.name} has no run or method {name}; {suggestion(str(name), known)}")
    if len(arms := sorted({run.arm for run in found})) > 1:
        choices = ", ".join(repr(plan.arms[arm].label) for arm in arms[:12])
        raise BadInput(
            f"give --run (run= in Python) a run's id, or one of {len(arms)} arms: {choices}"
        )
    return max(found, key=lambda run: (merit(plan, run), -run.seed))
