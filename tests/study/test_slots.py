import pytest

from study.executor import slots
from study.storage.plan import Resources

CPU, GPU = {"CPU": 4.0}, {"CPU": 8.0, "GPU": 1.0}


@pytest.mark.parametrize(
    ("nodes", "resources", "existing", "gpus"),
    [
        ([CPU, CPU], {}, 8, 0),
        ([CPU, CPU], {"cpus": 3}, 2, 0),
        ([CPU, GPU], {}, 4, 0.25),
        ([CPU, GPU], {"gpus": 0}, 12, 0),
        ([GPU, GPU], {"gpus": 0.1}, 16, 0.1),
        ([CPU], {"gpus": 1}, 0, 1),
    ],
)
def test_slots_follow_the_living_nodes(monkeypatch, nodes, resources, existing, gpus):
    listed = [{"Alive": True, "Resources": each} for each in nodes] + [
        {"Alive": False, "Resources": GPU}
    ]
    monkeypatch.setattr(slots.ray, "nodes", lambda: listed)
    cluster = slots.Slots(Resources(**resources), {"arm": 0.25}, grows=True)
    assert (cluster.existing(), cluster.request("arm")["gpus"]) == (existing, gpus)
    assert cluster.wanted() > existing
