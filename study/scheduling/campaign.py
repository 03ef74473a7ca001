"""The driver's side of a study: which job is next, and what each report does to the records."""

import time
from collections import Counter, deque
from pathlib import Path
from typing import Any

from search_spaces.space import Value
from study.analysis import selection
from study.scheduling.search import Search
from study.storage.plan import MAXIMISED, Arm
from study.storage.records import Run
from study.storage.store import Store
from study.system import files
from study.worker.messages import Ended, EpochEnded, Fitted, Job, Report, Scored

MAX_CRASHES = 3
FIRST_SEARCH_SEED = 10_000
"""Final runs have the seeds from 0, so a winner is retrained on frames that no search has seen."""


class Campaign:
    """Holds no state that the records do not give back."""

    def __init__(self, store: Store, paths: dict[str, Path], *, retry_failed: bool = False) -> None:
        """`paths` are those of the data set and the recordings, by their hash."""
        self._store, self._paths = store, paths
        snapshot = store.snapshot()
        self.plan, self.runs = snapshot.plan, dict(snapshot.runs)
        store.sweep(self.runs)
        if retry_failed:
            left_out = selection.superseded(snapshot)
            for run in snapshot.runs.values():
                if run.status == "failed" and run.id not in left_out:
                    self._commit(run, status="running", reason=None, crashes=0)
        self._live: set[str] = set()
        self._live_in_arm: Counter[str] = Counter()
        self._trials = {
            arm.id: [r.id for r in snapshot.trials(arm.id)] for arm in self.plan.searches
        }
        self._searches: dict[str, Search] = {}
        self._unasked: dict[str, deque[int]] = {}
        self._reopened = deque(
            run_id
            for run_ids in self._trials.values()
            for run_id in run_ids
            if self.runs[run_id].status == "running"
        )
        self._standing: set[str] = set()
        self._finals: deque[tuple[Arm, dict[str, Value], int]] = deque()
        self._queue_finals([(arm, arm.space.at_end(0)) for arm in self.plan.tuned_by(None)])
        for arm in self.plan.searches:
            trials = [self.runs[run_id] for run_id in self._trials[arm.id]]
            if selection.search_is_over(self.plan, trials):
                self._conclude(arm.id)
                continue
            self._searches[arm.id] = Search(self.plan, arm, trials)
            if unasked := set(range(self.plan.trials)) - {run.trial for run in trials}:
                self._unasked[arm.id] = deque(sorted(unasked))

    @property
    def finished(self) -> bool:
        return not (self._live or self._reopened or self._unasked or self._finals)

    @property
    def live(self) -> int:
        """How many jobs are out."""
        return len(self._live)

    def current_runs(self) -> list[Run]:
        """The runs that count towards the plan: not superseded, nor of an earlier winner."""
        wanted = self._standing.union(*self._trials.values())
        return [run for run in self.runs.values() if run.id in wanted]

    def next_job(self) -> Job | None:
        """Unfinished runs, then searches, which the final runs wait for; None if all must wait."""
        if self._reopened:
            run = self.runs[self._reopened.popleft()]
        elif self._unasked:
            run = self._new_trial()
        elif self._finals:
            run = self._final(*self._finals.popleft())
        else:
            return None
        self._live.add(run.id)
        self._live_in_arm[run.arm] += 1
        return self._job(run)

    def commit(self, run_id: str, report: Report) -> bool:
        """Record a report; returns whether its job should go on."""
        run, event = self.runs[run_id], report.event
        run = run.model_copy(
            update={"seconds": run.seconds + report.seconds, "node": report.node, "crashes": 0}
        )
        match event:
            case EpochEnded():
                run = self._trained(run, event)
            case Fitted():
                if run.seed == 0:
                    files.write(self._store.samples_path(run.arm), event.samples)
                run = run.model_copy(
                    update={"checkpoint": None, "inference_us": event.inference_us}
                )
                run = self._commit(run, new_weights=event.weights)
            case Scored():
                run = self._commit(run, scores={**run.scores, **event.scores})
            case Ended():
                # A failed run keeps its checkpoint, for --retry-failed.
                kept = run.checkpoint if event.status == "failed" else None
                run = self._commit(run, status=event.status, reason=event.reason, checkpoint=kept)
        if run.status != "running":
            self._release(run)
        return run.status == "running"

    def lost(self, run_id: str) -> None:
        """The job ended through no fault of its run."""
        self._release(self.runs[run_id])

    def crashed(self, run_id: str, reason: str) -> None:
        """The job's process died on a node that lives."""
        run = self.runs[run_id]
        if run.crashes + 1 < MAX_CRASHES:
            self._release(self._commit(run, crashes=run.crashes + 1))
        else:
            reason = f"its process died {MAX_CRASHES} times in a row: {reason}"
            self._release(self._commit(run, crashes=MAX_CRASHES, status="failed", reason=reason))

    def _trained(self, run: Run, event: EpochEnded) -> Run:
        run = run.model_copy(
            update={
                "epochs": (*run.epochs, event.epoch),
                "n_parameters": event.cost.n_parameters,
                "macs": event.cost.macs,
                "device": event.device,
                "precision": event.precision,
            }
        )
        if run.stage == "search" and self._searches[run.arm].should_prune(run):
            reason = f"by the {self.plan.pruner} pruner after epoch {event.epoch.epoch}"
            return self._commit(run, status="pruned", reason=reason, checkpoint=None)
        return self._commit(run, new_checkpoint=event.checkpoint)

    def _commit(
        self,
        run: Run,
        *,
        new_checkpoint: bytes | None = None,
        new_weights: bytes | None = None,
        **changes: Any,
    ) -> Run:
        run = run.model_copy(update={**changes, "updated": time.time()})
        run = self._store.commit(run, checkpoint=new_checkpoint, weights=new_weights)
        self.runs[run.id] = run
        return run

    def _release(self, run: Run) -> None:
        self._live.remove(run.id)
        self._live_in_arm[run.arm] -= 1
        if run.status == "running":
            self._reopened.append(run.id)
        elif run.stage == "search":
            self._searches[run.arm].tell(run)
            if run.arm not in self._unasked:
                trials = [self.runs[run_id] for run_id in self._trials[run.arm]]
                if selection.search_is_over(self.plan, trials):
                    self._conclude(run.arm)

    def _new_trial(self) -> Run:
        # Spreading the slots over the arms lets each sampler see as many results as it can.
        arm = min(self._unasked, key=lambda a: (self._live_in_arm[a], -len(self._unasked[a])))
        number = self._unasked[arm].popleft()
        if not self._unasked[arm]:
            del self._unasked[arm]
        settings, repeats = self._searches[arm].ask(number)
        run = self._start(
            f"{arm}-trial{number}", arm, number, FIRST_SEARCH_SEED + repeats, settings
        )
        self._trials[arm].append(run.id)
        return run

    def _final(self, arm: Arm, settings: dict[str, Value], seed: int) -> Run:
        run_id = selection.final_id(arm, settings, seed)
        run = self.runs.get(run_id)
        # In the second case `amcstudy clean` has deleted what the run had trained.
        if run is None or (run.epochs and run.checkpoint is None and run.weights is None):
            return self._start(run_id, arm.id, None, seed, settings)
        return self._commit(run, status="running")

    def _start(
        self, run_id: str, arm: str, trial: int | None, seed: int, settings: dict[str, Value]
    ) -> Run:
        now = time.time()
        return self._commit(
            Run(
                id=run_id,
                arm=arm,
                trial=trial,
                seed=seed,
                settings=settings,
                started=now,
                updated=now,
            )
        )

    def _conclude(self, search: str) -> None:
        best = selection.winner(self.plan, (self.runs[run_id] for run_id in self._trials[search]))
        if best is not None:
            self._queue_finals([(arm, best.settings) for arm in self.plan.tuned_by(search)])

    def _queue_finals(self, winners: list[tuple[Arm, dict[str, Value]]]) -> None:
        # Seed by seed: arms that share frames follow each other, and every arm has a result early.
        for seed in range(self.plan.seeds):
            for arm, settings in winners:
                run_id = selection.final_id(arm, settings, seed)
                self._standing.add(run_id)
                run = self.runs.get(run_id)
                if run is not None and run.status in ("failed", "diverged"):
                    continue
                if run is not None:
                    scored = all(cell.id in run.scores for cell in self.plan.cells_of(arm))
                    if run.status == "complete" and scored and run.weights is not None:
                        continue
                    # Finds a damaged file before Ray starts.
                    self._store.read_weights(run)
                self._finals.append((arm, settings, seed))

    def _job(self, run: Run) -> Job:
        arm, final = self.plan.arms[run.arm], run.stage == "final"
        cells = {c.id: c for c in self.plan.cells_of(arm) if final and c.id not in run.scores}
        accuracies = [name for name in self.plan.objectives if name in MAXIMISED]
        return Job(
            run_id=run.id,
            arm=arm.id,
            model=arm.model,
            settings=arm.space.completed(run.settings),
            seed=run.seed,
            signal=arm.signal,
            train_frames=arm.train_frames,
            val_frames=self.plan.val_frames,
            validation=arm.validation,
            select_worst=accuracies[:1] == ["worst_val_accuracy"],
            final=final,
            cells=tuple(cells.values()),
            test_frames=self.plan.test_frames,
            files=self._paths,
            checkpoint=self._store.read_checkpoint(run),
            weights=self._store.read_weights(run),
        )
