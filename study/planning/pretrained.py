"""The trained runs of other studies that `init` names."""

from dataclasses import dataclass

from amccore.models.networks import INIT
from amccore.models.transfer import Weights
from study.analysis.series import final_runs
from study.errors import BadInput
from study.spec.document import Document, Key
from study.storage.folder import Folder
from study.storage.plan import Arm
from study.storage.records import Run
from study.storage.store import Store


@dataclass(frozen=True)
class Pretrained:
    """One arm of another study."""

    key: Key
    """Where it is named."""
    store: Store
    arm: Arm
    runs: dict[int, Run]
    """By seed."""

    def weights(self, seed: int) -> Weights:
        """A search run starts from seed 0."""
        content = self.store.read_weights(self.runs.get(seed, self.runs[0]))
        return Weights(content or b"", tuple(self.arm.signal.modulations))


class Origins:
    def __init__(self, document: Document, seeds: int) -> None:
        self._document, self._seeds = document, seeds
        self.found: dict[str, Pretrained] = {}
        """By a name that changes with the runs, and not with the path of their folder."""
        self.paths: set[str] = set()
        """As they are written."""

    def name(self, key: Key, model: str, method: str, written: object) -> object:
        """For `FOLDER` or `FOLDER#ARM`, where ARM is a method, a label or an id."""
        if not isinstance(written, str) or written.lower() == INIT.default:
            return INIT.default if isinstance(written, str) else written
        path, _, wanted = written.partition("#")
        try:
            store = Store(Folder.existing(self._document.path_to(path)))
            snapshot = store.snapshot()
        except BadInput as error:
            raise self._document.error(key, str(error)) from None
        arms = snapshot.plan.contenders
        if wanted:
            fitting = [arm for arm in arms if wanted in (arm.id, arm.label, arm.method)]
        else:
            fitting = [arm for arm in arms if arm.model.name == model] or arms
            fitting = [arm for arm in fitting if arm.method == method] or fitting
        if len(fitting) != 1:
            labels = ", ".join(repr(arm.label) for arm in (fitting or arms)[:12])
            raise self._document.error(key, f"write {path}#ARM, with one of its arms: {labels}")
        (arm,) = fitting
        runs = {r.seed: r for r in final_runs(snapshot)[arm.id] if r.weights is not None}
        if lacking := set(range(self._seeds)) - runs.keys():
            raise self._document.error(
                key,
                f"{arm.label} in {path} has no trained run of seed {min(lacking)}, and each seed starts "
                f"from its own; run that study with seeds: {self._seeds}, or use fewer here",
            )
        name = runs[0].id.removesuffix("-seed0")
        self.found[name] = Pretrained(key, store, arm, runs)
        self.paths.add(written)
        return name
