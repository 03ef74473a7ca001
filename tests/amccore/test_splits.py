"""How a data set is split: evenly, by its seed, and with no frame in two splits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amccore.signals.draws import OneOf
from amccore.sources import SourceError
from amccore.sources.conditions import SPLITS
from tests.datasets import CLASSES, COMPONENTS, IQ, LEVELS, SNRS, TEXTS, npz, split


def test_splits_are_stratified_disjoint_and_seeded(tmp_path):
    dataset, both = npz(tmp_path), OneOf(values=LEVELS)
    parts = {(n, s): split(dataset).rows(n, both, s) for n in CLASSES for s in SPLITS}
    assert sorted(np.concatenate(list(parts.values()))) == list(range(60))
    for (_, name), rows in parts.items():
        assert (
            np.unique(SNRS[rows], return_counts=True)[1].tolist()
            == [6 if name == "train" else 2] * 2
        )
    assert set(split(dataset, seed=1).rows("bpsk", both, "test")) != set(parts["bpsk", "test"])


def test_a_repeated_frame_is_in_one_split_only(tmp_path):
    twice = npz(tmp_path, X=np.tile(COMPONENTS, (2, 1, 1)), y=np.tile(TEXTS, 2), snr=None)
    splits = split(twice)
    rows = np.concatenate([splits.rows(n, None, s) for n in CLASSES for s in SPLITS])
    assert (splits.repeats, sorted(rows % 60)) == (60, list(range(60)))


@pytest.mark.parametrize("gain", [2, 3, 1e-3 / 7])
def test_a_copy_at_another_gain_is_left_out_and_a_files_scale_changes_no_split(tmp_path, gain):
    def rows(splits):
        return {(n, s): set(splits.rows(n, None, s) % 60) for n in CLASSES for s in SPLITS}

    plain, scaled = (split(npz(tmp_path, X=g * COMPONENTS, snr=None)) for g in (1, gain))
    both = split(
        npz(tmp_path, X=np.r_[COMPONENTS, gain * COMPONENTS], y=np.tile(TEXTS, 2), snr=None)
    )
    assert rows(plain) == rows(scaled) == rows(both)
    assert (plain.repeats, both.repeats) == (0, 60)


def test_rotated_and_mirrored_copies_are_kept_and_share_their_frames_split(tmp_path):
    copies = np.r_[IQ, 1j * IQ, IQ.conj(), np.exp(0.3j) * IQ.conj()]
    splits = split(npz(tmp_path, X=copies, y=np.tile(TEXTS, 4), snr=None))
    for name in CLASSES:
        counts = [np.bincount(splits.rows(name, None, each) % 60) for each in SPLITS]
        assert [list(each[each > 0]) for each in counts] == [[4] * 12, [4] * 4, [4] * 4]


@pytest.mark.parametrize("turn", [1, -1])
def test_a_frame_under_two_labels_is_named_and_under_two_snrs_takes_the_lower(tmp_path, turn):
    frames, labels = np.r_[COMPONENTS, COMPONENTS[:2]][::turn], np.r_[TEXTS, TEXTS[:2]][::turn]
    splits = split(npz(tmp_path, X=frames, y=labels, snr=np.r_[SNRS, -8, -8][::turn]))
    assert sum(len(splits.rows("am-dsb", -8.0, each)) for each in SPLITS) == splits.repeats == 2
    pair = r"0 \(am-dsb\) and 60 \(bpsk\)" if turn == 1 else r"0 \(bpsk\) and 60 \(am-dsb\)"
    with pytest.raises(SourceError, match=f"2 frames that recur under another label.*{pair}"):
        split(npz(tmp_path, X=frames, y=np.r_[TEXTS, ["BPSK"] * 2][::turn], snr=None))


@given(st.integers(1, 30), st.integers(0, 2**32))
def test_each_class_has_its_fraction_of_each_split_however_thin_its_snrs(
    tmp_path_factory, count, seed
):
    levels = np.random.default_rng(seed).integers(0, count, 60)
    splits = split(npz(tmp_path_factory.mktemp("thin"), snr=levels), seed=seed)
    for name in CLASSES:
        assert [len(splits.rows(name, OneOf(values=range(30)), s)) for s in SPLITS] == [12, 4, 4]
