"""The policy of a stress test: it turns the searches' questions into probes for workers."""

import math
import time
from collections import deque
from collections.abc import Callable, Container, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from amccore.sources.conditions import Trainable
from study.analysis.series import correct_of, final_runs
from study.errors import Stopped
from study.scheduling.scheduler import take_first
from study.scheduling.stress_searches import StressSearch, limit_of, start_of, worst_condition
from study.storage.plan import Arm, Cell, digest
from study.storage.records import Finding, Request, Run, Stress
from study.storage.store import Store
from study.worker.messages import Ended, Job, Probe, Report, Scored

FIRST_PROBING_SEED = 20_000
FIRST_CONFIRMING_SEED = 30_000
"""Neither has frames in common with the other, or with any run of the study."""

_Counts = list[list[int]]
"""Correct frames, by condition and then by final run."""


class _Question(NamedTuple):
    conditions: Sequence[Trainable]
    first_seed: int
    frames: int
    """A class."""
    split: str
    """Of a data set."""


_Steps = Generator[_Question, tuple[_Counts, int], Finding]
"""It is sent the counts, and the number of frames that each is out of."""


@dataclass
class _Subject:
    """An arm under test."""

    arm: Arm
    runs: list[Run]
    id: str
    started: float = field(default_factory=time.time)
    findings: dict[str, Finding | None] = field(default_factory=dict)


@dataclass
class _Task:
    """One search's present question."""

    id: str
    subject: _Subject
    steps: _Steps
    question: _Question
    job_for: Callable[["_Task"], Probe]
    answered: Callable[["_Task", _Counts], None]
    correct: dict[str, int] = field(default_factory=dict)
    frames: int = 0
    crashes: int = 0

    def job(self) -> Probe:
        return self.job_for(self)

    def commit(self, report: Report) -> bool:
        event, arm = report.event, self.subject.arm
        if isinstance(event, Scored):
            self.correct |= {cell: correct_of(arm, counts) for cell, counts in event.scores.items()}
            self.frames = max(map(sum, event.scores.values()), default=self.frames)
            return True
        assert isinstance(event, Ended)
        if event.status != "complete":
            self.give_up(str(event.reason))
        conditions, runs = range(len(self.question.conditions)), self.subject.runs
        self.answered(self, [[self.correct[f"{n} {run.id}"] for run in runs] for n in conditions])
        return False

    def note_crash(self) -> None:
        self.crashes += 1

    def give_up(self, reason: str) -> None:
        raise Stopped(f"{self.subject.arm.label} cannot be scored within these ranges: {reason}")


class StressTest:
    """Each search waits for its own answers alone, so no result depends on how many run at once.

    An arm's findings are committed together. An arm that has them for this request is passed over.
    """

    def __init__(self, store: Store, request: Request, files: Mapping[str, Path]) -> None:
        """`files` are those of the study's data set, by their hash."""
        self._store, self._request, self._files = store, request, dict(files)
        snapshot = store.snapshot()
        self.plan = snapshot.plan
        self.ids: list[str] = []
        """Of the records that answer the request."""
        self._waiting: deque[_Task] = deque()
        for arm_id, finals in final_runs(snapshot).items():
            arm, runs = self.plan.arms[arm_id], [run for run in finals if run.weights is not None]
            if runs and not arm.is_reference and request.ranges_for(request.start_for(arm.signal)):
                name = digest(
                    [
                        request.model_dump(mode="json", exclude_defaults=True),
                        [(r.id, r.weights) for r in runs],
                    ],
                    8,
                )
                self.ids.append(f"{runs[0].born_in[0]}-{name}")
                if self.ids[-1] not in snapshot.stresses:
                    self._add(_Subject(arm, runs, self.ids[-1]))
        self.searches = self.left = len(self._waiting)
        """How many there are, and how many have not ended."""

    @property
    def has_tasks(self) -> bool:
        return bool(self._waiting)

    def next_task(self, arms: Container[str]) -> _Task | None:
        return take_first(self._waiting, lambda task: task.subject.arm.id in arms)

    def _add(self, subject: _Subject) -> None:
        request, trained = self._request, self._request.start_for(subject.arm.signal)
        ranges = request.ranges_for(trained)
        searches = [worst_condition(trained, ranges, request.trials)]
        for axis, (low, high) in ranges.items():
            start = start_of(trained, axis, (low, high))
            ends = [end for end, is_away in ((low, low < start), (high, high > start)) if is_away]
            searches += [limit_of(trained, axis, start, end) for end in ends]
        for number, search in enumerate(searches):
            steps, name = self._confirmed(search, subject), f"{subject.id}-{number}"
            self._waiting.append(
                _Task(name, subject, steps, next(steps), self._probe, self._answered)
            )
            subject.findings[name] = None

    def _confirmed(self, search: StressSearch, subject: _Subject) -> _Steps:
        """All seeds share the search's frames. Then each is scored on fresh ones of its own."""
        frames = math.ceil(self._request.frames / len(subject.runs))
        try:
            signals = next(search)
            while True:
                counts, total = yield _Question(signals, FIRST_PROBING_SEED, frames, "val")
                signals = search.send([sum(each) / (total * len(each)) for each in counts])
        except StopIteration as end:
            finding: Finding = end.value
        signals = [finding.start, finding.found, *filter(None, [finding.beyond])]
        counts, total = yield _Question(
            signals, FIRST_CONFIRMING_SEED, self._request.frames, "test"
        )
        decided = None if finding.start.generated else total
        return finding.model_copy(update={"correct": counts, "frames": decided})

    def _probe(self, task: _Task) -> Probe:
        arm, (signals, first_seed, frames, split) = task.subject.arm, task.question
        parts = [
            Job(
                run_id=run.id,
                arm=arm.id,
                model=arm.model,
                settings=arm.space.completed(run.settings),
                seed=run.seed,
                frames_seed=first_seed + run.seed,
                signal=arm.signal,
                cells=tuple(
                    Cell(id=f"{n} {run.id}", signal=signal, text="", condition="", matched=False)
                    for n, signal in enumerate(signals)
                ),
                test_frames=frames,
                sampled_split=split,
                files=self._files,
                code=self.plan.code,
                weights=self._store.read_weights(run),
                precision=run.precision,
            )
            for run in task.subject.runs
        ]
        return Probe(task.id, arm.id, tuple(parts))

    def _answered(self, task: _Task, counts: _Counts) -> None:
        try:
            task.question = task.steps.send((counts, task.frames))
            task.correct, task.crashes = {}, 0
            # First in line, so that arms end one after another and a stop loses little.
            self._waiting.appendleft(task)
        except StopIteration as end:
            self._conclude(task, end.value)

    def _conclude(self, task: _Task, finding: Finding) -> None:
        subject, self.left = task.subject, self.left - 1
        subject.findings[task.id] = finding
        if all(subject.findings.values()):
            self._store.commit_stress(
                Stress(
                    id=subject.id,
                    arm=subject.runs[0].born_in[0],
                    runs=tuple(run.id for run in subject.runs),
                    request=self._request,
                    findings=tuple(filter(None, subject.findings.values())),
                    started=subject.started,
                    updated=time.time(),
                )
            )
