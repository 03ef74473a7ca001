"""Which trials the default pruner lets finish."""

import numpy as np
import pytest

from amccore.contract import Epoch
from study.scheduling.search import Search
from study.storage.records import Run
from tests.support import parameters, plan_of, write_study


class Trials:
    """One search, told the curves that a test makes up."""

    def __init__(self, directory, epochs=4, **changes):
        path = write_study(directory, parameters=parameters(epochs=epochs), search={}, **changes)
        self.plan = plan_of(path)
        (self.arm,) = self.plan.searches
        self.runs = {}
        self.restart()

    def restart(self):
        self.search = Search(self.plan, self.arm, self.runs.values())

    def start(self, **settings):
        settings = self.search.ask(number := len(self.runs))[0] | settings
        names = {"id": f"trial{number}", "arm": self.arm.id, "trial": number}
        self.runs[number] = Run(**names, seed=0, settings=settings, started=0, updated=0)
        return number

    def report(self, number, *curve):
        """Returns the status that the trial then has."""
        for accuracy in curve:
            run = self.runs[number]
            epoch = Epoch(len(run.epochs) + 1, 1.0, 0.5, 1.0, accuracy, 1 - accuracy, True, 1.0)
            run = self.runs[number] = run.model_copy(update={"epochs": (*run.epochs, epoch)})
            if self.search.should_prune(run):
                return self.end(number, "pruned")
            if epoch.epoch == run.settings["epochs"]:
                return self.end(number, "complete")
        return "running"

    def end(self, number, status):
        self.runs[number] = self.runs[number].model_copy(update={"status": status})
        self.search.tell(self.runs[number])
        return status

    def lasts(self, *curve, **settings):
        """How many epochs a new trial with this curve gets."""
        self.report(number := self.start(**settings), *curve)
        return len(self.runs[number].epochs)


def test_a_trial_that_starts_best_is_finished_however_it_goes_on(tmp_path):
    trials = Trials(tmp_path)
    assert trials.lasts(0.5, 0.8, 0.9, 0.9) == 4
    assert trials.lasts(0.4, 0.9, 0.9, 0.9) == 1
    assert trials.lasts(0.6, 0.4, 0.4, 0.95) == 4
    assert trials.lasts(0.55, 0.9, 0.9, 0.9) == 1


def test_a_lead_near_chance_stops_no_trial(tmp_path):
    trials = Trials(tmp_path)
    assert trials.lasts(0.36, 0.4, 0.42, 0.43) == 4
    assert trials.lasts(0.33, 0.33, 0.7, 0.9) == 4
    assert trials.lasts(0.33, 0.33, 0.4, 0.5) == 3


def test_trials_that_are_level_are_judged_once_they_differ(tmp_path):
    trials = Trials(tmp_path, epochs=5)
    assert trials.lasts(0.5, 0.5, 0.6, 0.8, 0.9) == 5
    assert trials.lasts(0.5, 0.5, 0.55, 0.8, 0.9) == 3
    assert trials.lasts(0.5, 0.5, 0.7, 0.7, 0.9) == 5


@pytest.mark.parametrize("epochs", [2, 3, 100])
def test_the_first_epoch_decides_however_many_there_are(tmp_path, epochs):
    trials = Trials(tmp_path, epochs=epochs)
    assert [trials.lasts(*[accuracy] * epochs) for accuracy in (0.9, 0.5)] == [epochs, 1]


def test_trials_of_other_lengths_are_compared_at_the_same_fraction_of_their_epochs(tmp_path):
    trials = Trials(tmp_path, epochs={"values": [4, 16]})
    assert trials.lasts(0.6, 0.7, 0.8, 0.8, epochs=4) == 4
    assert trials.lasts(*np.linspace(0.3, 0.5, 16), epochs=16) == 4
    assert trials.lasts(0.3, 0.5, 0.6, *[0.7] * 13, epochs=16) == 16


@pytest.mark.parametrize("status", ["diverged", "failed"])
def test_a_trial_that_broke_is_no_rival(tmp_path, status):
    trials = Trials(tmp_path)
    trials.lasts(*[0.5] * 4)
    trials.report(broken := trials.start(), 0.9, 0.9)
    trials.end(broken, status)
    assert trials.lasts(*[0.6] * 4) == 4


def test_nothing_is_pruned_until_an_earlier_trial_is_complete(tmp_path):
    """The leader may yet diverge, and an edit may keep the earlier trials without the later."""
    trials = Trials(tmp_path)
    first, second, third, fourth = (trials.start() for _ in range(4))
    trials.report(first, 0.8, 0.8, 0.8)
    assert trials.report(third, *[0.9] * 4) == "complete"
    assert trials.report(second, 0.5, 0.5) == "running"
    assert trials.report(fourth, 0.5) == "pruned"
    trials.end(first, "diverged")
    assert trials.report(second, 0.5, 0.5) == "complete"


def test_a_trial_that_took_the_lead_while_it_could_not_be_pruned_goes_on(tmp_path):
    trials = Trials(tmp_path)
    first, second = trials.start(), trials.start()
    trials.report(second, 0.3, 0.8)
    trials.report(first, 0.5, 0.6, 0.9, 0.9)
    assert trials.report(second, 0.8, 0.95) == "complete"


def test_the_objective_is_what_is_screened(tmp_path):
    trials = Trials(tmp_path, objective="worst_val_accuracy", validate={"snr_db": 0})
    assert [trials.lasts(*[accuracy] * 4) for accuracy in (0.5, 0.4, 0.6)] == [4, 4, 1]
    trials = Trials(tmp_path, objective="macs")
    assert [trials.lasts(*[accuracy] * 4) for accuracy in (0.5, 0.4, 0.6)] == [4, 4, 4]


def test_a_search_that_is_rebuilt_after_every_epoch_decides_the_same(tmp_path):
    def decisions(rebuilds):
        trials, rng = Trials(tmp_path), np.random.default_rng(0)
        while (live := [n for n, r in trials.runs.items() if r.status == "running"]) or (
            len(trials.runs) < 16
        ):
            if len(live) < 4 and len(trials.runs) < 16:
                trials.start()
            elif rng.random() < 0.1:
                trials.end(rng.choice(live), "diverged")
            else:
                trials.report(rng.choice(live), rng.integers(10) / 10)
            if rebuilds:
                trials.restart()
        return [(run.settings, run.status, len(run.epochs)) for run in trials.runs.values()]

    assert (whole := decisions(rebuilds=False)) == decisions(rebuilds=True)
    assert {status for _, status, _ in whole} == {"complete", "pruned", "diverged"}
