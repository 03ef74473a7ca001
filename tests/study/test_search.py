"""What the sampler and the pruners learn from the trials so far."""

import numpy as np
import pytest

from amccore.contract import Epoch
from study.driver.running import prepare
from study.scheduling.search import Search
from study.storage.records import Run
from tests.support import parameters, write_study


def trial(arm, number, status, done, accuracy=0.5, **settings):
    curve = [Epoch(n + 1, 1.0, 0.5, 1.0, accuracy, None, True, 1.0) for n in range(done)]
    return Run(
        id=f"trial{number}",
        arm=arm.id,
        trial=number,
        seed=0,
        settings=arm.space.fixed | settings,
        started=0,
        updated=0,
        status=status,
        epochs=curve,
    )


@pytest.mark.parametrize("status", ["diverged", "failed"])
def test_the_sampler_shuns_settings_that_broke_however_long_they_lasted(tmp_path, status):
    path = write_study(tmp_path, parameters=parameters(lr={"min": 0, "max": 1}, epochs=9))
    plan = prepare(path, out=tmp_path).plan
    (arm,) = plan.searches
    trials = [trial(arm, n, status, 2, lr=0.8 + n / 100) for n in range(10)]
    trials += [trial(arm, 10 + n, "pruned", 1, lr=0.1 + n / 100) for n in range(2)]
    proposed = [Search(plan, arm, trials).ask(number)[0]["lr"] for number in range(12, 32)]
    assert np.mean(np.array(proposed) < 0.5) == 1


def test_hyperband_is_given_the_most_epochs_in_whatever_order_they_are_listed(tmp_path):
    def pruned_after(epochs):
        chosen = parameters(epochs={"values": epochs})
        path = write_study(tmp_path, parameters=chosen, search={"pruner": "hyperband"})
        plan = prepare(path, out=tmp_path).plan
        (arm,) = plan.searches
        search, found = Search(plan, arm, []), set()
        for number in range(60):
            search.ask(number)
            for epoch in range(1, 41):
                run = trial(arm, number, "running", epoch, accuracy=1 - number / 100, epochs=40)
                if search.should_prune(run):
                    found.add(epoch)
                    break
        return found

    assert pruned_after([4, 40, 8]) == pruned_after([4, 8, 40]) <= {4, 12, 36}
