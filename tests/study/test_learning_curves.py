"""A grid of training set sizes on a data set."""

import numpy as np
import pytest

from amccore.sources.conditions import received, unit_power
from study import BadInput
from study.driver.running import prepare
from study.plugins.components import resolve
from study.worker.data import Data
from tests.support import drive, plan_of, write_study

NUMBERS, SNRS = np.arange(400) % 2, np.arange(400) // 2 % 4 * 5
_random = np.random.default_rng(0)
_symbols = np.exp(1j * np.pi * _random.integers(0, 4, (400, 32)) / (1 + NUMBERS[:, None]))
_noise = _random.normal(size=(400, 32, 2)).view(complex)[..., 0] * 10 ** (-SNRS[:, None] / 20)
IQ = (_symbols + _noise).astype(np.complex64)
ROW_OF = {frame.tobytes(): n for n, frame in enumerate(unit_power(IQ[:, None]))}


def curve_study(directory, sizes=(10, 40, "all"), rows=slice(None), **changes):
    names = np.array(["bpsk", "qpsk"])[NUMBERS]
    np.savez(directory / "a.npz", X=IQ[rows], y=names[rows], snr=SNRS[rows])
    study = {"dataset": "a.npz", "signal": None, "test": None, "parameters": {"model": "hoc_svm"}}
    return write_study(directory, **study | changes, frames={"train": {"grid": list(sizes)}})


def rows_of(job, split):
    source = Data(job, resolve(job.model)).source(job.signal)
    frames = source.reader(split)(np.arange(job.signal.frame_count(split, 0)))
    rows = [ROW_OF[frame.tobytes()] for frame in frames]
    assert source.examples(split, 0).labels.tolist() == NUMBERS[rows].tolist()
    return frozenset(rows)


def samples(study):
    drive(study, jobs=(jobs := []))
    return {(job.signal.train_limit, job.seed): rows_of(job, "train") for job in jobs}


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    methods = {"svm": {"model": "hoc_svm"}, "net": {"model": "./net.py:build", "epochs": 2}}
    study = curve_study(
        tmp_path_factory.mktemp("curve"), methods=methods, parameters={}, baseline="svm"
    )
    return drive(study, jobs=(jobs := [])), jobs


def test_samples_are_nested_even_over_snrs_and_differ_by_seed(tmp_path):
    found = samples(curve_study(tmp_path))
    for seed in (0, 1):
        assert found[10, seed] < found[40, seed] < found[None, seed]
        for size, counts in ((10, [2, 2, 3, 3]), (40, [10] * 4), (None, [30] * 4)):
            for number in (0, 1):
                levels = [SNRS[row] for row in found[size, seed] if NUMBERS[row] == number]
                assert sorted(np.unique(levels, return_counts=True)[1]) == counts
    assert [found[size, 0] == found[size, 1] for size in (10, 40, None)] == [False, False, True]


def test_a_sample_does_not_depend_on_the_files_order(tmp_path):
    plain = samples(curve_study(tmp_path, [10]))
    assert samples(curve_study(tmp_path, [10], slice(None, None, -1), name="reversed")) == plain


def test_a_class_with_too_few_frames_gives_all_that_it_has(tmp_path):
    rows = np.flatnonzero((NUMBERS == 0) | (np.arange(400) < 80))
    found = samples(curve_study(tmp_path, [40], rows))[40, 0]
    assert np.bincount(NUMBERS[list(found)]).tolist() == [40, 24]


def test_all_methods_train_on_one_sample_and_all_sizes_share_validation_and_test(compared):
    results, jobs = compared
    assert len({(j.signal.train_limit, j.seed, rows_of(j, "train")) for j in jobs}) == 6
    (val,), (test,) = ({rows_of(job, split) for job in jobs} for split in ("val", "test"))
    assert not any(rows_of(job, "train") & (val | test) for job in jobs)
    assert len({tuple(cell.id for cell in job.cells) for job in jobs}) == 1
    assert results.summary["matched"].all()
    assert results.summary.groupby("train_frames").size().to_dict() == {10: 8, 40: 8, 120: 8}


def test_methods_are_compared_at_the_same_size(compared):
    results, _ = compared
    means = results.summary.pivot_table("accuracy", "train_frames", "method")
    differences = results.comparisons.set_index("train_frames")["difference"]
    assert len(differences) == 3
    assert differences.to_dict() == pytest.approx((means["net"] - means["svm"]).to_dict())


def test_inputs_that_are_cached_are_those_of_each_seeds_own_sample(tmp_path):
    drive(curve_study(tmp_path, [10]), jobs=(jobs := []))
    for job in jobs:
        data = Data(job, model := resolve(job.model))
        frames = data.source(job.signal).reader("train")(np.arange(20))
        expected = model.extractor(job.settings)(received(frames, job.signal))
        np.testing.assert_array_equal(data.training().inputs[:], expected)


def test_the_arm_with_all_frames_is_that_of_a_study_without_sizes(tmp_path):
    sized = set(plan_of(curve_study(tmp_path)).arms)
    plain = prepare(tmp_path / "study.yaml", out=tmp_path, overrides=["frames={}"])
    assert set(plain.plan.arms) < sized


@pytest.mark.parametrize(
    ("size", "changes", "most"), [(121, {}, 120), (31, {"train": {"snr_db": 5}}, 30)]
)
def test_a_size_beyond_the_training_split_is_refused(tmp_path, size, changes, most):
    assert len(plan_of(curve_study(tmp_path, [10, most], **changes)).arms) == 2
    with pytest.raises(BadInput, match=f"frames.train: .* {most} frames of a class at most"):
        plan_of(curve_study(tmp_path, [10, size], **changes))
