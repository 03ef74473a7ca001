"""Test classes that were never trained on."""

import pytest

from study import BadInput
from tests.study.test_other_sources import write_other
from tests.study.test_user_data import LEARNS, TWO, data_study
from tests.support import call, drive, plan_of, write_study

SIGNAL = TWO | {"symbols": 256, "snr_db": 15}


def test_unknown_signals_are_scored_by_auroc_and_leave_accuracy_as_it_is(tmp_path):
    test = [
        {"name": "closed"},
        {"name": "open", "modulations": ["16qam", "ook"]},
        {"name": "buried", "modulations": ["qpsk", "8psk"], "snr_db": -30},
    ]
    methods = {"svm": {"model": "hoc_svm"}, "net": LEARNS, "bayes": {"model": "bayes"}}
    frames = {"train": 30, "val": 30, "test": 200}
    path = write_study(
        tmp_path, signal=SIGNAL, test=test, methods=methods, parameters={}, frames=frames
    )
    assert "scored as unknown signals, by auroc: 16qam, 8psk, ook." in call("plan", path)
    summary = drive(path).summary.set_index(["test", "method"])
    closed, opened, buried = (summary.loc[name] for name in ("closed", "open", "buried"))
    assert opened[["accuracy", "frames"]].equals(closed[["accuracy", "frames"]])
    assert set(opened["unknown_classes"]) == {"16qam,ook"}
    assert closed["auroc"].isna().all()
    assert opened["auroc"].isna().tolist() == [False, False, True]
    assert (opened["auroc"][["svm", "net"]] > 0.95).all()
    assert buried["auroc"][["svm", "net"]].tolist() == pytest.approx([0.5, 0.5], abs=0.07)
    assert set(buried["frames"]) == {2 * 200}


def test_the_classes_of_a_data_set_that_were_not_trained_on_are_unknown(tmp_path):
    write_other(tmp_path / "other.npz", ("BPSK", "OOK"), ("bpsk", "ook"))
    test = [{"snr_db": 20, "modulations": ["My <b>mode</b>"]}, {"dataset": "other.npz"}]
    summary = drive(data_study(tmp_path, signal=TWO, test=test, parameters=LEARNS)).summary
    assert summary[["test_modulations", "unknown_classes", "frames"]].values.tolist() == [
        ["bpsk,qpsk", "my <b>mode</b>", 2 * 20],
        ["bpsk", "ook", 2 * 40],
    ]
    assert summary["test"].tolist() == ["unknown=my <b>mode</b>, snr_db=20", "other.npz"]
    assert summary["auroc"].iloc[1] > 0.9


def test_validation_has_no_unknown_signals_and_a_data_set_needs_a_known_one(tmp_path):
    with pytest.raises(BadInput, match=r"validate\.modulations: ook is not trained on"):
        plan_of(write_study(tmp_path, validate={"modulations": ["ook"]}))
    write_other(tmp_path / "other.npz", ("a", "b"))
    with pytest.raises(BadInput, match="has none of the trained classes, but a, b"):
        plan_of(write_study(tmp_path, test={"dataset": "other.npz"}))
