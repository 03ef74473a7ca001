"""Attacks as test cells."""

import numpy as np
import pytest

from amccore.models import build
from study import BadInput, load
from study.driver.running import prepare
from study.plugins.components import resolve
from study.worker.data import Data
from tests.study.test_user_data import LEARNS, TWO, data_study
from tests.support import drive, plan_of, stressed, write_study

ATTACKS = ["none", "jamming", "fgsm", "blackbox", "pgd"]


@pytest.mark.end_to_end
def test_every_kind_of_model_loses_more_to_an_attack_than_to_jamming_of_its_power(tmp_path):
    methods = {
        "net": LEARNS,
        "points": {"model": "pointset", "epochs": 20, "batch_size": 32},
        "bayes": {"model": "bayes"},
    }
    test = {"attack": {"grid": ATTACKS}, "psr_db": -15}
    frames = {"train": 100, "val": 30, "test": 30}
    path = write_study(tmp_path, methods=methods, parameters={}, test=test, frames=frames, seeds=1)
    results = drive(path)
    found = results.summary.pivot(index="method", columns="test_attack", values="accuracy")
    assert (found["pgd"] <= found["blackbox"]).all()
    assert (found[["fgsm", "blackbox"]].max(axis=1) < found["jamming"] - 0.15).all(), found
    assert (found["jamming"] > found["none"] - 0.15).all()
    assert results.summary.query("matched")["test_attack"].unique().tolist() == ["none"]
    assert results.robustness.query("not matched")["mismatch_loss"].isna().all()


def test_a_data_set_is_attacked_and_stress_finds_the_power_that_breaks_it(tmp_path):
    test = {"snr_db": 20, "attack": {"grid": ["none", "fgsm"]}, "psr_db": {"grid": [-100, -5]}}
    results = drive(data_study(tmp_path, signal=TWO, test=test, parameters=LEARNS, seeds=1))
    clean, faint, strong = results.summary["accuracy"]
    assert faint == clean > 0.85
    assert strong < 0.4
    stressed(results.folder, "psr_db=-20:20", db=20, settings=["attack=jamming"])
    assert -20 < load(results.folder).stress["breaks_at"].iloc[1] < 10


@pytest.mark.parametrize(
    "noise", [{"added_snr_db": -10}, {"generated": True, "symbols": 64, "snr_db": -10}], ids=str
)
def test_an_attacks_power_is_against_the_signal_and_not_the_noise_that_is_added(tmp_path, noise):
    test, jobs = {"snr_db": 20, "attack": {"grid": ["none", "jamming"]}, "psr_db": 0} | noise, []
    drive(data_study(tmp_path, signal=TWO, test=test, seeds=1), "parameters.epochs=1", jobs=jobs)
    (job,), model = jobs, resolve(jobs[0].model)
    data, (plain, jammed) = Data(job, model), (cell.signal for cell in job.cells)
    attacked = data.attacks(build(model, job.signal, job.settings)).test_batches(
        jammed, job.test_frames
    )
    before, after = (
        np.concatenate([x.inputs[:] for x in each]) for each in (data.test_batches(plain), attacked)
    )
    # Of the powers 1, 10 and 1 of signal, noise and jammer, the frames share the first two.
    assert 2 * np.mean(before * after) == pytest.approx((11 / 12) ** 0.5, abs=0.01)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train": {"attack": "pgd"}}, "train.attack: is for entries of test.*adversary"),
        ({"test": {"psr_db": -10}}, "test.psr_db: belongs to attack: jamming or"),
        ({"test": {"attack": {"values": ["pgd", "fgsm"]}}}, "cannot be drawn per frame"),
        ({"test": {"attack": "pgd", "modulations": ["ook"]}}, "cannot go with unknown signals"),
    ],
)
def test_an_attack_in_the_wrong_place_is_refused(tmp_path, changes, message):
    with pytest.raises(BadInput, match=message):
        plan_of(write_study(tmp_path, **changes))


def test_adversarial_training_raises_the_accuracy_under_attack(tmp_path):
    methods = {"plain": {}, "hardened": {"adversary": "pgd", "adversary_psr_db": -15}}
    study = {"signal": {"modulations": ["bpsk", "ook"], "symbols": 16, "snr_db": 10}, "seeds": 1}
    test = {"attack": {"grid": ["none", "pgd"]}, "psr_db": -15}
    path = write_study(tmp_path, **study, methods=methods, parameters=LEARNS, test=test)
    found = drive(path).summary.pivot(index="method", columns="test_attack", values="accuracy")
    assert found["pgd"]["hardened"] > found["pgd"]["plain"] + 0.1, found


def test_adversarial_training_needs_a_gradient(tmp_path):
    (tmp_path / "own.py").write_text(
        "def same(iq):\n    return iq.view('f').reshape(len(iq), 1, 2, -1)"
    )
    given = {"model": "cnn", "features": "./own.py:same", "adversary": "pgd"}
    with pytest.raises(BadInput, match="adversary needs a gradient"):
        prepare(write_study(tmp_path, parameters=given), out=tmp_path)
