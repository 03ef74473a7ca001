"""Training on one source of frames, and testing on another."""

import numpy as np
import pytest

from amccore import Signal, generate
from study import BadInput
from study.driver.running import prepare
from tests.study.test_user_data import LEARNS, TWO, data_study
from tests.support import call, drive, plan_of, write_study


def write_other(path, names=("4-PSK", "2PSK"), made_of=("qpsk", "bpsk"), symbols=64, **changes):
    """Its classes have other spellings and another order than the study's."""
    frames = generate(Signal(modulations=made_of, symbols=symbols, snr_db=20), 40, seed=99)
    arrays = {"X": 300 * frames.iq[:, 0], "y": np.array(names)[frames.labels]}
    np.savez(path, **arrays | changes)


def test_a_model_of_one_data_set_is_tested_on_all_of_another_and_on_generated_frames(tmp_path):
    write_other(tmp_path / "other.npz", snr=np.tile([10, 20], 40))
    test = [
        {"snr_db": 20},
        {"dataset": "other.npz"},
        {"dataset": "other.npz", "name": "noisy", "snr_db": 20, "added_snr_db": -15},
        {"generated": True, "symbols": 64, "snr_db": 20},
    ]
    results = drive(
        data_study(tmp_path, signal=TWO, test=test, parameters=LEARNS, frames={"test": 50})
    )
    scores = results.scores.query("seed == 0").set_index("test")
    names = ["snr_db=20", "other.npz, snr_db=10", "other.npz, snr_db=20", "noisy", "generated"]
    assert scores.index.tolist() == names
    assert scores["frames"].tolist() == [20, 40, 40, 40, 2 * 50]
    assert scores["matched"].tolist() == [True, False, False, False, False]
    assert (scores["accuracy"].drop("noisy") > 0.95).all()
    assert scores["accuracy"]["noisy"] < 0.75
    again = prepare(results.folder / "study.yaml", out=results.folder.parent)
    assert {cell.id for cells in again.plan.cells.values() for cell in cells} == set(scores["cell"])


def test_a_model_of_generated_frames_is_tested_on_a_data_set(tmp_path):
    write_other(tmp_path / "other.npz")
    study = {"signal": TWO | {"symbols": 64, "snr_db": 20}, "test": {"dataset": "other.npz"}}
    summary = drive(write_study(tmp_path, **study, parameters=LEARNS)).summary
    assert summary[["test", "frames"]].values.tolist() == [["other.npz", 2 * 80]]
    assert summary["accuracy"].item() > 0.95
    said = " ".join(call("plan", tmp_path / "study.yaml").split())
    assert "other.npz has frames of (1, 64) (antennas, samples), of which 80 are tested" in said
    with pytest.raises(BadInput, match="points features need the signal at a power of 1"):
        prepare(write_study(tmp_path, **study, parameters={"model": "pointset"}), out=tmp_path)


def test_frames_that_were_trained_on_are_not_tested_under_another_name(tmp_path):
    path = data_study(tmp_path, test={"dataset": "other.npz"})
    with np.load(tmp_path / "my data" / "é.npz") as own:
        np.savez(tmp_path / "other.npz", X=-3j * own["X"], y=own["y"])
    with pytest.raises(BadInput, match=r"test\.dataset: 240 of its frames are also training"):
        plan_of(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"test": {"dataset": "short.npz"}}, r"test.dataset: changes the input shape.*one shape"),
        ({"test": {"dataset": {"file": "short.npz", "snr_step": 0}}}, "test.dataset.snr_step"),
        ({"test": {"dataset": "absent.npz"}}, "test.dataset: .*absent.npz is no file"),
        ({"test": {"generated": True, "snr_db": 0}, "signal": TWO}, "test.symbols"),
        ({"test": {"generated": False}}, "test.generated: can only be true"),
        ({"train": {"dataset": "short.npz"}}, "another data set can only be an entry of test"),
    ],
)
def test_a_source_that_cannot_be_tested_on_is_refused(tmp_path, changes, message):
    write_other(tmp_path / "short.npz", symbols=32)
    with pytest.raises(BadInput, match=message):
        plan_of(data_study(tmp_path, **changes))


def test_another_source_leaves_training_at_each_snr_as_one_series(tmp_path):
    write_other(tmp_path / "other.npz")
    study = {"train": {"snr_db": {"grid": [0, 20]}}, "test": [{}, {"dataset": "other.npz"}]}
    curves = drive(data_study(tmp_path, **study, seeds=1), "parameters.epochs=1").robustness
    assert curves[["train", "levels"]].values.tolist() == [["each snr_db", n] for n in (2, 1, 1)]


def test_first_weights_that_were_trained_on_a_tested_file_are_refused(tmp_path):
    first = drive(data_study(tmp_path, signal=TWO, seeds=1), "parameters.epochs=1")
    write_other(tmp_path / "other.npz")

    def prepared(file):
        study = {"name": "tuned", "signal": TWO | {"symbols": 64, "snr_db": 10}, "seeds": 1}
        given = LEARNS | {"init": str(first.folder)}
        path = write_study(tmp_path, **study, test={"dataset": file}, parameters=given)
        return prepare(path, out=tmp_path)

    assert prepared("other.npz").plan.runs == 1
    with pytest.raises(BadInput, match="init was trained on a file that an entry of test names"):
        prepared("my data/é.npz")
