"""A study's runs while it is driven: what each report does to a record, and what is left of a run."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from search_spaces.space import Value
from study.planning.pretrained import Pretrained
from study.storage.records import Place, Run
from study.storage.store import Store
from study.worker.messages import Ended, EpochEnded, Fitted, Job, Report, Scored


class Ledger:
    """`runs` are the records, with the epochs that live runs have trained since their checkpoints."""

    def __init__(
        self, store: Store, paths: dict[str, Path], origins: Mapping[str, Pretrained]
    ) -> None:
        """`paths` are those of the data set and the recordings, by their hash."""
        self.store, self._paths, self._origins = store, paths, origins
        self.at_start = store.snapshot()
        self.plan, self.runs = self.at_start.plan, dict(self.at_start.runs)
        self._committed = dict(self.runs)
        store.sweep(self.runs)

    def start(
        self,
        run_id: str,
        place: Place,
        seed: int,
        settings: dict[str, Value],
        origin: Place | None = None,
    ) -> Run:
        now, (arm, trial) = time.time(), place
        identity: dict[str, Any] = {"id": run_id, "arm": arm, "trial": trial, "origin": origin}
        return self.commit(Run(**identity, seed=seed, settings=settings, started=now, updated=now))

    def commit(
        self,
        run: Run,
        *,
        new_checkpoint: bytes | None = None,
        new_weights: bytes | None = None,
        **changes: Any,
    ) -> Run:
        run = run.model_copy(update={**changes, "updated": time.time()})
        run = self.store.commit(run, checkpoint=new_checkpoint, weights=new_weights)
        self.runs[run.id] = self._committed[run.id] = run
        return run

    def hold(self, run: Run) -> Run:
        """Keep epochs that have no checkpoint in memory. The run's next commit records them."""
        self.runs[run.id] = run
        return run

    def roll_back(self, run_id: str) -> Run:
        """Forget the epochs that are held, as a stop would."""
        return self.hold(self._committed[run_id])

    def job(self, run: Run) -> Job:
        plan, arm, final = self.plan, self.plan.arms[run.arm], run.stage == "final"
        cells = {c.id: c for c in plan.cells_of(arm) if final and not run.is_scored_in(c.id, plan)}
        settings = arm.space.completed(run.settings)
        origin = None if run.epochs else self._origins.get(str(settings.get("init")))
        return Job(
            run_id=run.id,
            arm=arm.id,
            model=arm.model,
            settings=settings,
            seed=run.seed,
            signal=arm.signal,
            train_frames=arm.train_frames,
            val_frames=plan.val_frames,
            validation=arm.validation,
            select_worst=plan.accuracy == "worst_val_accuracy",
            final=final,
            cells=tuple(cells.values()),
            test_frames=plan.test_frames,
            files=self._paths,
            code=plan.code,
            metrics=plan.metrics if final else (),
            keep_predictions=plan.keep_predictions,
            initial=origin.weights(run.seed) if origin else None,
            checkpoint=self.store.read_checkpoint(run),
            precision=run.precision if run.epochs else None,
            checkpoint_seconds=plan.resources.checkpoint_seconds,
            weights=self.store.read_weights(run),
        )


@dataclass(frozen=True)
class RunTask:
    """Training a run, and scoring it if it is a final one."""

    ledger: Ledger
    run_id: str
    should_prune: Callable[[Run], bool] = lambda run: False
    ended: Callable[[Run], None] = lambda run: None

    @property
    def _run(self) -> Run:
        return self.ledger.runs[self.run_id]

    @property
    def crashes(self) -> int:
        return self._run.crashes

    def job(self) -> Job:
        return self.ledger.job(self.ledger.roll_back(self.run_id))

    def commit(self, report: Report) -> bool:
        ledger, event = self.ledger, report.event
        run = self._run.model_copy(
            update={
                "seconds": self._run.seconds + report.seconds,
                "node": report.node,
                "crashes": 0,
            }
        )
        match event:
            case EpochEnded():
                run = self._after_epoch(run, event)
            case Fitted():
                if run.seed == 0:
                    ledger.store.write_samples(run.born_in[0], event.samples)
                run = ledger.commit(
                    run, new_weights=event.weights, checkpoint=None, inference_us=event.inference_us
                )
            case Scored():
                run = self._after_scores(run, event)
            case Ended():
                kept = None
                if event.status == "failed":
                    # --retry-failed goes on from the checkpoint, and records never lose an epoch.
                    saved = ledger.roll_back(run.id)
                    run, kept = run.model_copy(update={"epochs": saved.epochs}), saved.checkpoint
                run = ledger.commit(run, status=event.status, reason=event.reason, checkpoint=kept)
        if run.status != "running":
            self.ended(run)
        return run.status == "running"

    def note_crash(self) -> None:
        run = self.ledger.roll_back(self.run_id)
        self.ledger.commit(run, crashes=run.crashes + 1)

    def give_up(self, reason: str) -> None:
        self.ended(self.ledger.commit(self._run, status="failed", reason=reason))

    def _after_epoch(self, run: Run, event: EpochEnded) -> Run:
        run = run.model_copy(
            update={
                "epochs": (*run.epochs, event.epoch),
                "n_parameters": event.cost.n_parameters,
                "macs": event.cost.macs,
                "device": event.device,
                "precision": event.precision,
            }
        )
        if self.should_prune(run):
            reason = f"by the {self.ledger.plan.pruner} pruner after epoch {event.epoch.epoch}"
            return self.ledger.commit(run, status="pruned", reason=reason, checkpoint=None)
        if event.checkpoint is None:
            return self.ledger.hold(run)
        return self.ledger.commit(run, new_checkpoint=event.checkpoint)

    def _after_scores(self, run: Run, event: Scored) -> Run:
        """A cell is scored again for a new metric, and then keeps every figure that it had."""
        store = self.ledger.store
        metrics = {cell: new | run.metrics.get(cell, {}) for cell, new in event.metrics.items()}
        predictions = {
            cell: store.write_predictions(run, cell, content)
            for cell, content in event.predictions.items()
            if cell not in run.predictions
        }
        return self.ledger.commit(
            run,
            scores=event.scores | run.scores,
            metrics=run.metrics | metrics,
            predictions=run.predictions | predictions,
        )
