"""The recorded curves, and what the default search finds on them."""

from statistics import fmean

import pytest

from benchmarks.curves.replay import Ours, Script, replay
from benchmarks.curves.table import Table
from benchmarks.curves.tasks import DILNET, POINTSET, TASKS


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_a_table_has_a_whole_curve_for_each_point_of_its_grid(task):
    table = Table(task)
    assert list(table.curves) == [tuple(draws.values()) for draws in task.grid()]
    assert {len(each.val_accuracy) for each in table.curves.values()} == {task.fixed["epochs"]}


def test_the_best_settings_of_the_slow_task_are_behind_at_first():
    curves = sorted(Table(POINTSET).curves.values(), key=lambda each: -each.test_accuracy)
    for epoch in range(1, 6):
        leaders = sorted(curves, key=lambda each: -each.val_accuracy[epoch])[: len(curves) // 10]
        assert not set(leaders) & set(curves[:10])


def test_a_replay_without_pruning_trains_everything_and_picks_by_validation():
    table, policy = Table(DILNET), Ours(DILNET.plan(pruner="none"), seed=0)
    found = replay(table, policy, trials=5, slots=1)
    curves = [
        table.nearest(run.settings | {"penalty_weights": run.settings["penalty_weights_1"]})
        for run in policy.runs.values()
    ]
    assert (found.epochs, found.seconds) == (35, pytest.approx(sum(c.seconds for c in curves)))
    assert found.test_accuracy == max(curves, key=lambda c: max(c.val_accuracy)).test_accuracy


def test_the_default_is_as_accurate_as_the_script_on_slow_starters_in_fewer_epochs():
    table, plan = Table(POINTSET), POINTSET.plan()
    ours = [replay(table, Ours(plan, seed), 40) for seed in range(3)]
    theirs = [replay(table, Script(POINTSET, seed), 40) for seed in range(3)]
    assert sum(each.epochs for each in ours) < sum(each.epochs for each in theirs)
    assert (
        fmean(a.test_accuracy - b.test_accuracy for a, b in zip(ours, theirs, strict=True)) > -0.005
    )
