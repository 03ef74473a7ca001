"""The metrics beside accuracy, and each test frame's prediction."""

import numpy as np
import pytest
import safetensors.numpy
from scipy import stats
from sklearn import metrics

from amccore import generate
from study import load, load_classifier
from study.storage.folder import Folder
from study.storage.store import Store
from tests.support import drive, write_study


def test_kept_predictions_need_no_training_and_give_every_score(finished):
    before = load(finished.parent / "results/tiny").scores
    assert load(finished.parent / "results/tiny").predictions.empty
    results = drive(finished, "keep_predictions=true", jobs=(jobs := []))
    assert [job.weights is not None for job in jobs] == [True, True]
    assert results.scores.equals(before)
    by_score = results.predictions.groupby(["run_id", "cell"])
    for score in before.itertuples():
        rows, model = (
            by_score.get_group((score.run_id, score.cell)),
            load_classifier(results.folder, score.run_id),
        )
        frames = generate(
            model.signal.with_keys({"snr_db": score.test_snr_db}), 20, score.seed, split="test"
        )
        probabilities, pair = (
            np.stack(rows["probabilities"]),
            (rows["true_class"], rows["predicted_class"]),
        )
        np.testing.assert_allclose(probabilities, model.probabilities(frames.iq), atol=1e-6)
        assert list(rows["frame"]) == list(range(60))
        assert list(rows["confidence"]) == list(probabilities.max(1))
        assert [score.accuracy, score.macro_f1, score.kappa, score.log_loss] == pytest.approx(
            [
                metrics.accuracy_score(*pair),
                metrics.f1_score(*pair, average="macro"),
                metrics.cohen_kappa_score(*pair),
                -np.log(probabilities[np.arange(60), frames.labels]).mean(),
            ]
        )


def test_the_summary_has_students_interval_over_seeds(finished):
    results = drive(finished, "seeds=5")
    for row in results.summary.itertuples():
        values = results.scores.query("cell == @row.cell")["log_loss"]
        low, high = stats.t.interval(0.95, 4, values.mean(), stats.sem(values))
        found = [row.log_loss, row.log_loss_ci_low, row.log_loss_ci_high]
        assert found == pytest.approx([values.mean(), max(low, 0), high])
        assert [row.balanced_accuracy, row.balanced_accuracy_ci_low] == pytest.approx(
            [row.accuracy, row.ci_low]
        )


def test_a_metric_that_a_cell_does_not_define_is_null_there_and_fails_no_run(finished):
    (finished.parent / "own.py").write_text(
        "def qpsk_recall(labels, p):\n"
        "    return int((p[labels == 1].argmax(1) == 1).sum()) / int((labels == 1).sum())"
    )
    test = "test={modulations: {grid: [[bpsk], [qpsk]]}}"
    results = drive(finished, "metrics=./own.py:qpsk_recall", test)
    assert set(results.runs["status"]) == {"complete"}
    bpsk, qpsk = results.summary.itertuples()
    assert np.isnan([bpsk.qpsk_recall, bpsk.kappa]).all()
    assert qpsk.qpsk_recall == pytest.approx(qpsk.accuracy)


def test_an_svm_of_format_1_is_calibrated_before_it_is_scored_again(tmp_path):
    """Such a run has no metrics, and its weights no gain."""
    path = write_study(tmp_path, parameters={"model": "hoc_svm"})
    results = drive(path)
    before, store = results.scores, Store(Folder(results.folder))
    for run in store.snapshot().runs.values():
        arrays = safetensors.numpy.load(store.read_weights(run))
        del arrays["gain"]
        store.commit(run.model_copy(update={"metrics": {}}), weights=safetensors.numpy.save(arrays))
    assert load(results.folder).scores["log_loss"].isna().all()
    assert drive(path).scores.equals(before)
