"""Noise and impairments on data sets and recordings."""

import re

import numpy as np
import pytest

from dashboards.figures.impairments import sweeps
from dashboards.sources import Study
from study import BadInput, load
from study.analysis.series import own_frames
from study.planning.stress_request import read_request
from study.plugins.components import resolve
from study.storage.folder import Folder
from study.worker.data import Data
from tests.frames import power
from tests.radio import burst, on_air, write_sigmf
from tests.study.test_user_data import AIR, LEARNS, LINK, TWO, data_study, write_dataset
from tests.support import drive, parameters, plan_of, stressed, write_study

SWEEPS = [
    {"snr_db": 20},
    {"name": "noisy", "snr_db": 20, "added_snr_db": {"grid": [-10, 30]}, "beta": 1},
    {"name": "turned", "snr_db": 20, "phase_deg": {"grid": [0, 90]}},
]


def samples(inputs):
    return inputs[:, :, 0] + 1j * inputs[:, :, 1]


def data_of(path, seed=0):
    jobs = []
    drive(path, "parameters.epochs=1", jobs=jobs)
    return Data(jobs[seed], resolve(jobs[seed].model)), jobs[seed]


def test_a_data_set_is_tested_under_added_noise_and_impairments(tmp_path):
    results = drive(data_study(tmp_path, signal=TWO, test=SWEEPS, parameters=LEARNS))
    summary = results.summary.set_index("test")
    accuracy = summary["accuracy"]
    assert accuracy["turned, phase_deg=0"] == accuracy.iloc[0] > 0.85
    assert accuracy["noisy, added_snr_db=30"] > 0.85
    assert accuracy["noisy, added_snr_db=-10"] < 0.7
    assert accuracy["turned, phase_deg=90"] < 0.7
    assert summary["matched"].tolist() == [True, False, False, True, False]
    assert summary["test_added_snr_db"].iloc[1:3].tolist() == [-10, 30]
    assert summary["test_beta"].isna().tolist() == [True, False, False, True, True]
    assert len(list(sweeps(Study(Folder(results.folder))))) == 2


def test_a_changed_test_frame_depends_on_its_seed_and_not_on_its_batch(tmp_path):
    path = data_study(tmp_path, test={"added_snr_db": 0})
    (data, job), (other, _) = data_of(path), data_of(data_study(tmp_path / "b", test={}), 1)
    (whole,), (theirs,) = (each.test_batches(job.cells[0].signal) for each in (data, other))
    assert np.array_equal(whole.inputs[:][7:31], whole.inputs[7:31])
    assert not np.allclose(whole.inputs[:], theirs.inputs[:])


def test_training_draws_its_changes_anew_in_each_epoch(tmp_path):
    data, _ = data_of(data_study(tmp_path, signal={"added_snr_db": 0}))
    clean, _ = data_of(data_study(tmp_path / "b"))
    first, again, second = (samples(data.training().of_epoch(n).inputs[:]) for n in (0, 0, 1))
    stored = samples(clean.training().inputs[:])
    assert np.array_equal(first, again)
    # Half of a frame's power is new noise.
    assert np.mean(first * stored.conj()).real == pytest.approx(0.5**0.5, abs=0.02)
    assert power(first - second) == pytest.approx(1, abs=0.05)


def test_a_recording_is_tested_under_added_noise(tmp_path):
    write_sigmf(tmp_path / "air", on_air(burst("bpsk", 3000)))
    entry = {"recording": "air.sigmf-meta", "label": "bpsk", **AIR}
    test = [entry | {"name": "air"}, entry | {"added_snr_db": {"grid": [0, 10]}, "cfo": 0.01}]
    study = {"signal": LINK | {"snr_db": 10}, "parameters": parameters(lr=0.1), "test": test}
    data, job = data_of(write_study(tmp_path, **study))
    names = [cell.text for cell in job.cells]
    assert names == ["air", *(f"air.sigmf-meta, cfo=0.01, added_snr_db={db}" for db in (0, 10))]
    plain, _, mild = (samples(next(data.test_batches(c.signal)).inputs[:]) for c in job.cells)
    turned = plain * np.exp(2j * np.pi * 0.01 * np.arange(128) / 2)
    assert np.mean(mild * turned.conj()).real == pytest.approx(1.1**-0.5, abs=0.01)


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ({"cfo": 0.01}, "test.cfo: counts in symbols.*give samples_per_symbol"),
        ({"beta": 1}, "test.beta: belongs to added_snr_db"),
        ({"noise": "stable"}, "test.noise: belongs to added_snr_db"),
        ({"added_snr_db": 0, "alpha": 1.2}, "test.alpha: belongs to noise: stable"),
        ({"pulse": "rrc"}, "test.pulse: is for generated frames"),
        ({"antenna_correlation": 0.5}, "needs several antennas and fading"),
    ],
)
def test_a_change_that_cannot_apply_is_refused(tmp_path, test, message):
    with pytest.raises(BadInput, match=message):
        plan_of(data_study(tmp_path, test=test))


def test_stress_searches_validation_frames_of_a_data_set_and_confirms_on_test_frames(tmp_path):
    path = data_study(tmp_path, signal=TWO, test={"snr_db": 20}, parameters=LEARNS)
    results = drive(path)
    *searches, last = stressed(results.folder, "added_snr_db=-15:30", db=20)
    assert (searches[0].parts[0].sampled_split, last.parts[0].sampled_split) == ("val", "test")
    worst, limit = load(results.folder).stress.to_dict("records")
    # Each class has ten test frames at that SNR, so the sample is all of them.
    assert worst["start_accuracy"] == pytest.approx(results.summary["accuracy"].item())
    assert worst["test_added_snr_db"] < 0 < worst["accuracy"] < 0.7
    assert (limit["axis_start"], limit["axis_end"]) == (30, -15)
    assert -15 < limit["breaks_at"] < limit["axis_limit"] < 20

    def axes(*settings):
        return set(read_request([], None, 1, 1, plan_of(path), settings).ranges)

    assert axes() == {"added_snr_db", "phase_deg", "iq_gain_db", "iq_phase_deg"}
    assert {"cfo", "beta"} < axes("samples_per_symbol=8", "added_snr_db=10")
    for ranges, db, message in (
        (["cfo=0:0.1"], None, "give samples_per_symbol"),
        (["beta=1:2"], None, "beta needs added_snr_db"),
        ([], 7, "it has {0,20}"),
    ):
        with pytest.raises(BadInput, match=re.escape(message)):
            stressed(results.folder, *ranges, db=db)
    write_dataset(tmp_path / "my data" / "é.npz", scale=1)
    with pytest.raises(BadInput, match="no longer the data set that was trained on"):
        stressed(results.folder, "phase_deg=0:90")


def test_cells_that_share_their_frames_count_them_once(tmp_path):
    def frames_of(test):
        plan = plan_of(data_study(tmp_path, test=test))
        return own_frames(
            [(cell, plan.frames_in(cell)) for cell in plan.cells_of(plan.scored[0])], 2
        )

    assert frames_of({}) == pytest.approx(2 * 30 / 2)
    assert frames_of({"snr_db": 20, "phase_deg": {"grid": [0, 1, 2]}}) == 30 / 2
    assert frames_of([{"snr_db": 20}, {"snr_db": {"values": [0, 20]}}]) == 30 / 2
