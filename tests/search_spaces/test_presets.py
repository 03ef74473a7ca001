import pytest

from search_spaces import PRESETS
from study.runner import prepare
from study.spec.document import read
from tests.support import drive

SHRUNKEN = ["frames={train: 2, val: 2, test: 2}", "search.trials=1", "seeds=1"]
SHRUNKEN += ["parameters.epochs=1", "parameters.width=0.05", "signal.symbols=16"]


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_plans_at_each_size(tmp_path, preset):
    assert prepare(preset, out=tmp_path).plan.name == preset
    if "\nsizes:" in PRESETS[preset].read_text():
        assert (
            prepare(preset, out=tmp_path, size="paper", address="auto").plan.name
            == f"{preset}-paper"
        )


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_runs_shrunken(tmp_path, preset):
    pixels = ["parameters.pixels=16"] * ("pixels" in read(preset).data["parameters"])
    results = drive(PRESETS[preset], *SHRUNKEN, *pixels, out=tmp_path)
    assert set(results.runs["status"]) == {"complete"}
    assert results.summary["accuracy"].notna().all()
    assert results.comparisons.empty == ("baseline" not in read(preset).data)
