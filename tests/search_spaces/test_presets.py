import json

import pytest

from search_spaces import PRESETS
from study.spec.document import read
from study.storage.folder import Folder
from study.tables.sql import connect
from tests.support import ROOT, drive, plan_of

RESULTS = ROOT / "docs" / "results"
SMALL = {"epochs": 1, "width": 0.05, "pixels": 16, "symbols": 16, "channel_seed": 0}
SMALL |= {"psr_db": -10, "trials": 1, "seeds": 1, "frames": {"train": 2, "val": 2, "test": 2}}


def shrunken(value):
    if isinstance(value, dict):
        return {key: SMALL.get(key, shrunken(each)) for key, each in value.items()}
    return list(map(shrunken, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_plans_at_each_size(preset):
    from_a_paper = not preset.startswith(("quickstart", "robust", "over-the-air"))
    for size, name in [(None, preset), *[("paper", f"{preset}-paper")] * from_a_paper]:
        assert plan_of(preset, size).name == name


@pytest.mark.end_to_end
@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_runs_shrunken(tmp_path, preset):
    (tmp_path / "study.yaml").write_text(json.dumps(study := shrunken(read(preset).data)))
    results = drive(tmp_path / "study.yaml")
    assert set(results.runs["status"]) == {"complete"}
    assert results.summary["accuracy"].notna().all()
    assert results.comparisons.empty == ("baseline" not in study)
    if preset in ("dilnet-cost", "dilnet-convergence"):
        with connect([Folder(results.folder)]) as database:
            asked = {p.stem: database.execute(p.read_text()).df() for p in RESULTS.glob("*.sql")}
        assert asked["convergence"].empty == asked["cells"].empty == (preset == "dilnet-cost")
        for name, table in asked.items():
            assert (RESULTS / f"{name}.csv").read_text().splitlines()[0] == ",".join(table.columns)
