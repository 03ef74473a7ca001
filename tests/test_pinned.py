"""Results that published studies rest on. The values are those of the release that wrote format 1."""

import json

import numpy as np
import pytest

from amccore import Signal, generate
from search_spaces import PRESETS
from study.storage.plan import digest
from tests.support import ROOT, drive, plan_of, write_study

PINNED = json.loads((ROOT / "tests/fixtures/pinned.json").read_text())
IMPAIRMENTS = {
    "phase_deg": 20,
    "cfo": {"min": 0, "max": 0.01},
    "timing": 0.3,
    "phase_noise_deg": 4,
    "iq_gain_db": 2,
    "iq_phase_deg": {"values": [5, 10]},
    "delay_spread": 0.4,
}
METHODS = {
    "gsenet": {"pixels": 32, "width": 0.1, "reflect": True},
    "dilnet": {"width": 0.2, "weight_decay": 0.5, "penalty_weights": [0.1, 0.3, 0.9]},
    "cooperative_cnn": {"width": 0.1, "schedule": "constant", "stride": 8, "dropout": 0.5},
    "pointset": {"width": 0.2, "fresh_frames": True},
    "cnn": {
        "width": {"values": [0.1, 0.2]},
        "weight_decay": {"min": 0, "max": 1},
        "lr": {"min": 1e-4, "max": 1e-3, "log": True},
    },
    "hoc_svm": {},
    "bayes": {},
}


def frames_under(keys):
    link = {"pulse": "rrc", "samples_per_symbol": 4, **{key: IMPAIRMENTS[key] for key in keys}}
    signal = Signal(modulations=["qpsk", "gfsk"], symbols=32, snr_db=20, **link)
    iq = generate(signal, 8, split="train").iq.ravel()
    projection = iq.astype(complex) @ np.cos(np.arange(len(iq)) ** 2.0)
    return [projection.real, projection.imag]


def ids_of(preset):
    # The quickstarts take the default pruner, which was this one. The others must name theirs.
    plan = plan_of(preset, overrides=["search.pruner=median"] if "quickstart" in preset else [])
    arms = [[a.id, a.label, [d.name for d in a.space.searched]] for a in plan.arms.values()]
    return digest([arms, [[cell.id, cell.text] for each in plan.cells.values() for cell in each]])


def training_of(model, folder):
    shared = {} if model in ("hoc_svm", "bayes") else {"epochs": 2, "batch_size": 32, "lr": 1e-3}
    space = {"model": model, **shared, **METHODS[model]}
    search = {"trials": 2, "pruner": "median"}
    results = drive(write_study(folder, parameters=space, seeds=1, search=search))
    return {
        "runs": list(results.runs["run_id"]),
        "losses": list(results.epochs["train_loss"].dropna()),
        "correct": list(results.scores["correct"]),
    }


@pytest.mark.parametrize("keys", PINNED["frames"])
def test_impaired_frames(keys):
    assert frames_under(keys.split()) == pytest.approx(PINNED["frames"][keys], abs=1e-3)


@pytest.mark.parametrize("preset", PRESETS)
def test_the_ids_labels_and_search_order_of_a_preset(preset):
    assert ids_of(preset) == PINNED["ids"][preset]


@pytest.mark.parametrize("model", METHODS)
def test_loss_curves_and_scores(model, tmp_path):
    """The tolerances leave room for the kernels of other processors."""
    found, pinned = training_of(model, tmp_path), PINNED["training"][model]
    assert found["runs"] == pinned["runs"]
    assert found["losses"] == pytest.approx(pinned["losses"], rel=5e-3)
    assert found["correct"] == pytest.approx(pinned["correct"], abs=2)
