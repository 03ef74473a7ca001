"""The tables of studies whose true accuracies are known."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats

from amccore import Signal
from amccore.signals.changes import Changes
from amccore.streams import stream
from dashboards.report import write_report
from study import load
from study.storage.folder import Folder
from study.tables import columns
from study.tables.freshness import TABLES
from tests.support import STUDY, call, parameters, write_study
from tests.synthetic import fill

FIXED = parameters(lr=0.01, epochs=1)
FRAMES = {"train": 10, "val": 100, "test": 1000}
WOBBLE = [0.0, 0.004, -0.006]


def truth(job, signal):
    """Two points a dB; `wide` gains 5 points; mismatch costs `narrow` 10 points and `wide` 2."""
    wide = job.settings["hidden"] == 16
    loss = (signal.beta != job.signal.beta) * (0.02 if wide else 0.1)
    wobble = WOBBLE[job.seed] * (1 + wide + 2 * loss)
    return 0.75 + 0.02 * signal.snr_db + 0.05 * wide - loss + wobble


def run(directory, accuracy=truth, fails=lambda job: None, **changes):
    study = {"parameters": FIXED, "frames": FRAMES, "seeds": 3, **changes}
    return load(fill(write_study(directory, **study), directory, accuracy, fails=fails))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(
        tmp_path_factory.mktemp("tables"),
        methods={"narrow": {}, "wide": {"hidden": 16}, "twin": {"batch_size": 8}},
        baseline="narrow",
        train={"beta": {"grid": [1, 2]}},
        test={"beta": {"grid": [1, 2, 5]}, "snr_db": {"grid": [8, 0, 4]}},
    )


def test_every_table_names_its_study_arm_and_method_in_plain_types(results):
    for name in TABLES:
        schema = pq.read_schema(results.folder / "tables" / f"{name}.parquet")
        of_no_arm = name in ("importance", "findings")
        assert ({"study"} if of_no_arm else {"study", "arm", "method"}) < set(schema.names)
        assert {field.type for field in schema if field.name != "probabilities"} <= {
            pa.string(),
            pa.int64(),
            pa.float64(),
            pa.bool_(),
        }


def test_every_key_of_a_condition_has_columns():
    assert columns.CONDITION.keys() == {
        *list(Signal.model_fields)[1:],
        *Changes.model_fields,
        "sha256",
    }


def test_the_tables_agree_with_each_other(results):
    scores, confusion, summary = results.scores, results.confusion, results.summary
    assert len(scores) == 6 * 3 * 9
    right = (
        confusion.query("true_class == predicted_class").groupby(["run_id", "cell"])["count"].sum()
    )
    assert right.to_dict() == scores.set_index(["run_id", "cell"])["correct"].to_dict()
    assert confusion["count"].sum() == scores["frames"].sum() == summary["frames"].sum()
    assert set(confusion.query("true_class == 'qpsk'")["predicted_class"]) == {"qpsk", "16qam"}
    seeds = scores.groupby(["arm", "cell"])["accuracy"].agg(list)
    for row in summary.itertuples():
        interval = stats.ttest_1samp(seeds[row.arm, row.cell], 0).confidence_interval()
        assert (row.ci_low, row.ci_high) == pytest.approx(interval)


def test_robustness_gives_back_what_was_put_in(results):
    rows = results.robustness.query("train_beta == 2").set_index(["method", "test_beta"])
    matched, mismatched, unseen = (rows.loc["narrow", beta] for beta in (2, 1, 5))
    found = matched[["mean_accuracy", "worst_accuracy", "worst_db", "mismatch_loss"]]
    assert list(found) == pytest.approx([0.83, 0.75, 0, 0], abs=0.002)
    assert matched["db_for_90"] == pytest.approx(7.5, abs=0.1)
    assert mismatched["mismatch_loss"] == pytest.approx(0.1, abs=0.002)
    assert np.isnan([mismatched["db_for_90"], unseen["mismatch_loss"]]).all()
    # The cells of a seed move together, so their mean is no surer than each of them.
    assert matched["ci_high"] - matched["ci_low"] == pytest.approx(
        2 * stats.t(2).ppf(0.975) * stats.sem(WOBBLE)
    )


def test_comparisons_pair_with_the_baseline_of_the_same_training(results):
    rows = results.comparisons
    assert rows.groupby(["method", "metric"])["verdict"].agg(set).to_dict() == {
        ("twin", "accuracy"): {"equivalent"},
        ("twin", "mismatch_loss"): {"equivalent"},
        ("wide", "accuracy"): {"better"},
        ("wide", "mismatch_loss"): {"better"},
    }
    wide = rows.query("method == 'wide' and train_beta == 1").set_index(["metric", "test_beta"])
    assert set(wide["baseline"]) == {"narrow | beta=1"}
    expected = {
        ("accuracy", 1): 0.05,
        ("accuracy", 2): 0.13,
        ("accuracy", 5): 0.13,
        ("mismatch_loss", 2): -0.08,
    }
    assert wide["difference"].to_dict() == pytest.approx(expected, abs=0.002)
    assert list(wide["p_value"]) == pytest.approx(list(2 * wide["p_unadjusted"]))


def test_arms_trained_at_one_snr_each_form_one_series(tmp_path):
    results = run(
        tmp_path,
        parameters={**FIXED, "hidden": {"grid": [8, 16]}},
        baseline={"hidden": 8},
        train={"snr_db": {"grid": [0, 4, 8]}},
        test=None,
    )
    assert results.summary["arm"].nunique() == 6
    assert list(results.robustness["levels"]) == [3, 3]
    assert results.robustness["train_snr_db"].isna().all()
    assert results.comparisons[["hidden", "levels", "verdict"]].values.tolist() == [
        [16, 3, "better"]
    ]


def test_failed_and_guessing_seeds_are_counted_and_pairs_stay_pairs(tmp_path):
    results = run(
        tmp_path,
        lambda job, signal: 0.34 if job.seed == 2 else truth(job, signal),
        lambda job: "broken" if (job.settings["hidden"], job.seed) == (16, 0) else None,
        methods={"narrow": {}, "wide": {"hidden": 16}},
        baseline="narrow",
    )
    counts = results.robustness[["seeds", "seeds_failed", "seeds_at_chance"]]
    assert counts.values.tolist() == [[3, 0, 1], [2, 1, 1]]
    assert results.comparisons["difference"].item() == pytest.approx(0.054 / 2)


def test_drawn_conditions_and_conditional_parameters_are_null(tmp_path):
    results = run(
        tmp_path,
        lambda job, signal: 0.5,
        parameters={"model": {"grid": ["dilnet", "bayes"]}, "epochs": 1, "width": 0.05},
        signal={**STUDY["signal"], "modulations": ["bpsk", "qpsk"], "tx": 2, "rx": 2},
        train={"snr_db": {"min": 0, "max": 9}},
        test=[
            {"name": "qpsk", "modulations": ["qpsk"], "ebn0_db": 1},
            {"beta": {"values": [1, 2]}},
        ],
    )
    runs = pq.read_table(results.folder / "tables/runs.parquet")
    assert runs["tdia_window"].to_pylist() == [5] * 3 + [None] * 3
    assert runs.schema.field("tdia_window").type == pa.int64()
    summary = results.summary
    assert list(summary["given_channel"]) == [False, False, True, True]
    assert summary["train_snr_db"].isna().all()
    assert list(summary["test"][:2]) == ["qpsk", "beta={1,2}, snr_db=0..9"]
    assert summary["test_snr_db"][0] == pytest.approx(1 + 10 * np.log10(4))


def test_equal_arms_are_seldom_called_different_through_the_whole_chain(tmp_path):
    def noise(job, signal):
        shared, own = stream(job.seed, signal.beta), stream(job.run_id, signal.beta)
        return 0.7 + 0.05 * shared.normal() + 0.02 * own.normal() + 0.01 * signal.snr_db

    results = run(
        tmp_path,
        noise,
        methods={name: {} for name in "abcd"},
        baseline="a",
        test={"beta": {"grid": {"min": 1, "max": 400, "step": 1}}, "snr_db": {"grid": [0, 2]}},
    )
    rows = results.comparisons.query("metric == 'accuracy'")
    assert len(rows) == 3 * 400
    assert rows["verdict"].isin(["better", "worse"]).groupby(rows["test"]).any().mean() < 0.07
    curves = results.robustness
    assert ((curves["ci_low"] < 0.71) & (curves["ci_high"] > 0.71)).mean() > 0.92


def test_a_cell_that_named_entries_share_counts_in_each(tmp_path):
    test = [
        {"name": "low", "snr_db": {"grid": [0, 4]}},
        {"name": "high", "snr_db": {"grid": [4, 8]}},
    ]
    rows = run(tmp_path, test=test).robustness
    assert list(rows["mean_accuracy"]) == pytest.approx([0.79, 0.87], abs=0.002)


def test_training_entries_of_different_names_are_different_series(tmp_path):
    train = [{"name": "low", "snr_db": 0}, {"name": "high", "snr_db": 10}]
    rows = run(tmp_path, train=train, test=None).robustness
    assert rows[["train", "db_for_90_or_less"]].values.tolist() == [["low", False], ["high", True]]


def test_keys_without_effect_do_not_hide_the_matched_arm(tmp_path):
    rows = run(
        tmp_path,
        lambda job, signal: 0.9 - 0.5 * (job.signal.channel != signal.channel),
        train=[{"channel": "fixed", "channel_seed": {"grid": [0, 1]}}, {"channel": "per_frame"}],
        test={"channel": "per_frame", "modulations": STUDY["signal"]["modulations"][::-1]},
    ).robustness
    assert list(rows["mismatch_loss"]) == pytest.approx([0.5, 0.5, 0])


@pytest.mark.parametrize(
    ("baseline", "failing", "verdict"),
    [
        ("narrow", 16, "unresolved"),
        ("wide", 16, "unresolved"),
        ("narrow", 8, "better"),
        ("wide", 8, "worse"),
    ],
)
def test_a_method_does_not_win_by_its_surviving_seeds(tmp_path, baseline, failing, verdict):
    results = run(
        tmp_path,
        lambda job, signal: 0.5 + job.settings["hidden"] * (0.02 + job.seed / 1e4),
        lambda job: "broken" if job.settings["hidden"] == failing and job.seed > 2 else None,
        methods={"narrow": {}, "wide": {"hidden": 16}},
        baseline=baseline,
        seeds=8,
    )
    (row,) = results.comparisons.itertuples()
    assert (row.verdict, row.p_value < 0.01) == (verdict, True)
    assert (row.seeds, row.seeds_failed) == (3, 5)
    assert call("status", results.folder).count("; 3 of 8 seeds") == 1
    said = results.findings
    survivor, failed = ("narrow", "wide") if failing == 16 else ("wide", "narrow")
    assert f"{verdict} (3 seeds, 5 failed)" in said[0]
    assert said[1].startswith(f"“{survivor}” averages")
    assert f"“{failed}” (5 of 8 seeds failed)" in said[-1]


def test_a_method_that_fails_on_every_seed_keeps_its_comparison(tmp_path):
    results = run(
        tmp_path,
        fails=lambda job: "broken" if job.settings["hidden"] == 16 else None,
        methods={"narrow": {}, "wide": {"hidden": 16}},
        baseline="narrow",
    )
    (row,) = results.comparisons.itertuples()
    assert (row.seeds, row.seeds_failed, row.verdict) == (0, 3, "unresolved")
    write_report(Folder(results.folder))
    assert "(3 of 3 seeds failed)" in (results.folder / "report.html").read_text()
