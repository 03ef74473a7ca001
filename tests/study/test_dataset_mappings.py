"""Data sets that a mapping in the study file describes, and users' own splits."""

import hashlib
import json
import re
import shutil

import h5py
import numpy as np
import pytest

from amccore.sources.conditions import SPLITS, Subset, unit_power
from study import BadInput
from study.driver.running import prepare
from study.planning.stored import Files
from study.plugins.components import resolve
from study.spec.dataset import layout_of
from study.spec.document import read
from study.spec.schema import check
from study.storage.plan import digest, signal_values
from study.worker.data import Data
from study.worker.sources import Context
from study.worker.stored import DatasetFrames
from tests.support import ROOT, drive, write_study

IQ = np.random.default_rng(0).normal(size=(120, 32, 2)).astype("f4").view("c8")[..., 0]
NUMBERS, SNRS = np.arange(120) % 2, np.arange(120) // 2 % 2 * 10
NAMES = np.array(["BPSK", "QPSK"])[NUMBERS]
TRAIN, TEST = slice(80), slice(80, 120)
OWN = {"X_train": IQ[TRAIN], "Y_train": NAMES[TRAIN], "X_test": IQ[TEST], "Y_test": NAMES[TEST]}
PAIR = {"frames": "X.npy", "labels": "Y.npy"}


@pytest.fixture
def here(tmp_path):
    for name, values in {"X": IQ, "Y": NAMES, "N": 10 * NUMBERS, "Z": SNRS, **OWN}.items():
        np.save(tmp_path / f"{name}.npy", values)
    lines = (f"{n}, {NAMES[n]}, {SNRS[n]}\n" for n in range(120))
    (tmp_path / "tags.csv").write_text("idx, mode, snr\n" + "".join(lines))
    np.savetxt(tmp_path / "X.csv", IQ, delimiter=",")
    np.savez(tmp_path / "odd.npz", a=IQ, b=NAMES, c=SNRS, d=NUMBERS, e=["BPSK", "QPSK"])
    np.savez(tmp_path / "own.npz", **OWN)
    for split, rows in (("train", TRAIN), ("test", TEST)):
        np.savez(tmp_path / f"{split}.npz", X=IQ[rows], y=NAMES[rows])
    with h5py.File(tmp_path / "own.h5", "w") as file:
        file.update(
            {
                f"{name[2:]}/{name[0]}": x if name[0] == "X" else x.astype("S")
                for name, x in OWN.items()
            }
        )
    return tmp_path


def study_of(directory, dataset, **changes):
    bare = dict.fromkeys(["signal", "frames", "test"]) | {"parameters": {"model": "hoc_svm"}}
    return write_study(directory, **bare | {"dataset": dataset, "seeds": 1} | changes)


def files_of(directory, dataset, **changes):
    document = read(study_of(directory, dataset, **changes))
    return Files(document, check(document)).dataset


def rows_in(files, split, among=IQ, **selected):
    """Which of `among` a worker gets, for each class."""
    known = {frame.tobytes(): n for n, frame in enumerate(unit_power(among[:, None]))}
    subset, found = files.subset(selected), {}
    for name in subset.modulations:
        one = files.subset(selected | {"modulations": [name]})
        source = DatasetFrames(one, Context(one, None, 0, files.paths, {}))
        frames = source.reader(split)(np.arange(one.frame_count(split, 0)))
        found[name] = sorted(known[frame.tobytes()] for frame in frames)
    return found


def all_rows(files, split, among=IQ):
    return sorted(n for rows in rows_in(files, split, among).values() for n in rows)


@pytest.mark.parametrize(
    "dataset",
    [
        PAIR | {"snr_db": "Z.npy"},
        {"frames": "X.npy", "labels": "tags.csv:mode"},
        {"file": "tags.csv", "frames": "X.csv", "labels": "mode", "snr_db": "#3"},
        {"file": "odd.npz", "frames": "a", "labels": "b", "snr_db": "c"},
        {"file": "odd.npz", "frames": "a", "labels": "d", "snr_db": "Z.npy", "classes": "e"},
        PAIR | {"labels": "odd.npz:d", "snr_db": "odd.npz:c", "classes": ["BPSK", "4-PSK"]},
        PAIR | {"labels": "N.npy", "snr_db": "Z.npy", "classes": {10: "qpsk", 0: "bpsk", 7: "fm"}},
    ],
)
def test_a_mapping_gives_the_splits_of_the_same_arrays_in_one_file(here, dataset):
    np.savez(here / "plain.npz", X=IQ, y=NAMES, snr=SNRS)
    for split in SPLITS:
        found = rows_in(files_of(here, dataset), split, snr_db=10)
        assert found == rows_in(files_of(here, "plain.npz"), split, snr_db=10)
        assert {(NAMES[n], SNRS[n]) for n in found["qpsk"]} == {("QPSK", 10)}


def test_snrs_can_be_rounded_or_left_unread(here):
    np.save(here / "Z.npy", SNRS + np.linspace(-2, 2, 120))
    rounded = files_of(here, PAIR | {"snr_db": "Z.npy", "snr_step": 5})
    assert rounded.subset({}).snr_db.values == (0, 10)
    without = files_of(here, {"frames": "X.npy", "labels": "tags.csv:mode", "snr_db": False})
    assert without.subset({}).snr_db is None


def test_a_npy_file_is_memory_mapped(here):
    assert files_of(here, PAIR).held_bytes == 0
    assert files_of(here, "train.npz").held_bytes == IQ[TRAIN].nbytes
    np.save(here / "T.npy", np.ascontiguousarray(IQ.T))
    turned = files_of(here, PAIR | {"frames": "T.npy"})
    assert rows_in(turned, "test") == rows_in(files_of(here, PAIR), "test")


def test_the_identity_has_the_mapping_and_every_files_content_and_no_path(here):
    def identity(dataset):
        return digest(signal_values(files_of(here, dataset).subset({})))

    first = identity(PAIR)
    shutil.copy(here / "Y.npy", here / "renamed.npy")
    assert identity({"labels": "renamed.npy", "frames": "./X.npy"}) == first
    np.save(here / "Y.npy", NAMES[::-1])
    assert identity(PAIR) != first
    numbered = {"file": "odd.npz", "frames": "a", "labels": "d"}
    assert identity(numbered | {"classes": ["a", "b"]}) != identity(
        numbered | {"classes": {0: "b", 1: "a"}}
    )
    assert identity({"file": "train.npz"}) == identity("train.npz")


def test_a_plain_file_is_still_known_by_its_own_hash(here):
    values = signal_values(files_of(here, "train.npz").subset({}))
    assert values["sha256"] == hashlib.sha256((here / "train.npz").read_bytes()).hexdigest()
    assert "layout" not in values
    assert Subset(**values).layout is None


def test_the_folders_study_file_runs_and_workers_verify_every_file(here):
    dataset = {
        "train": {"frames": "X_train.npy", "labels": "own.npz:Y_train"},
        "test": {"file": "test.npz", "labels": "y"},
    }
    results, jobs = drive(study_of(here, dataset)), []
    names = ["X_train.npy", "own.npz", "test.npz"]
    listed = json.loads((results.folder / "manifest.json").read_text())["data"]
    assert listed == {hashlib.sha256((here / n).read_bytes()).hexdigest(): n for n in names}
    plan = (results.folder / "records" / "plan.json").read_text()
    assert not any(name in plan for name in names)
    again = drive(results.folder / "study.yaml", "seeds=2", out=here / "results", jobs=jobs)
    assert ([job.seed for job in jobs], again.summary["frames"].tolist()) == ([1], [2 * 40])
    for name in names:
        content = (here / name).read_bytes()
        (here / name).write_bytes(content + b" ")
        with pytest.raises(RuntimeError, match=f"{name} on this node is not the file"):
            Data(jobs[0], resolve(jobs[0].model)).training()
        (here / name).write_bytes(content)
    np.savez(here / "test.npz", X=IQ[TEST], y=NAMES[TEST][::-1])
    prepared = prepare(here / "study.yaml", out=here / "results")
    assert prepared.history.newly_superseded(prepared.plan) == {"the data set": 2}


@pytest.mark.parametrize(
    "dataset",
    [
        "own.npz",
        "own.h5",
        {"train": "train.npz", "test": "test.npz"},
        {s: {"frames": f"X_{s}.npy", "labels": f"Y_{s}.npy"} for s in ("train", "test")},
        {"file": "own.npz", "train": {"frames": "X_train"}, "test": {"labels": "Y_test"}},
    ],
)
def test_the_users_test_split_is_the_test_set_and_validation_comes_out_of_training(here, dataset):
    validated = []
    for seed in (0, 1):
        files = files_of(here, dataset, split_seed=seed)
        train, val = all_rows(files, "train"), all_rows(files, "val")
        assert rows_in(files, "test") == {
            "bpsk": [*range(80, 120, 2)],
            "qpsk": [*range(81, 120, 2)],
        }
        assert (len(val), sorted(train + val)) == (20, list(range(80)))
        validated.append(val)
    assert validated[0] != validated[1]
    assert "25% of your training frames are for validation" in files.description
    assert files_of(here, dataset, split=[0.72, 0.08, 0.2]).subset({}).sizes == (72, 8, 40)


def test_the_users_three_splits_are_kept(here):
    train = {"X_train": IQ[:70], "Y_train": NAMES[:70]}
    np.savez(here / "a.npz", **OWN | train, valid_x=IQ[70:80], valid_y=NAMES[70:80])
    found = [all_rows(files_of(here, "a.npz"), split) for split in SPLITS]
    assert found == [list(range(70)), list(range(70, 80)), list(range(80, 120))]
    with pytest.raises(BadInput, match="split_seed: has no effect"):
        files_of(here, "a.npz", split_seed=1)


@pytest.mark.parametrize("own_val", [False, True])
def test_a_test_frame_is_never_trained_on_and_the_plan_says_so(here, own_val):
    iq = IQ.copy()
    iq[:4] = 3 * iq[80], 1j * iq[81], iq[82].conj(), iq[83]
    iq[72], iq[118] = iq[84], iq[116]
    rows = {"train": slice(70), "val": slice(70, 80)} if own_val else {"train": TRAIN}
    arrays = {f"X_{s}": iq[r] for s, r in rows.items()} | {
        f"Y_{s}": NAMES[r] for s, r in rows.items()
    }
    np.savez(here / "a.npz", **arrays, X_test=iq[TEST], Y_test=NAMES[TEST])
    files = files_of(here, "a.npz")
    assert all_rows(files, "test") == [*range(80, 117), 116, 117, 119]
    assert sorted(all_rows(files, "train") + all_rows(files, "val")) == [
        *range(4, 72),
        *range(73, 80),
    ]
    assert "5 frames are left out of training or validation" in files.description
    assert "1 test frames are copies of other test frames" in files.description


def test_the_plan_names_a_split_that_it_does_not_use_and_snrs_without_training(here):
    np.savez(here / "a.npz", X=IQ[TRAIN], y=NAMES[TRAIN], X_test=IQ[TEST], y_test=NAMES[TEST])
    assert "It does not use X_test" in files_of(here, "a.npz").description
    np.savez(here / "a.npz", **OWN, snr_train=10, snr_test=SNRS[TEST])
    assert "No training frame has snr_db 0." in files_of(here, "a.npz").description
    assert drive(study_of(here, "a.npz")).summary["frames"].tolist() == [20, 20]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"X_test": None}, r"frames of train only.*\{train: FILE, test: FILE\}"),
        ({"Y_test": None}, "no array of labels"),
        ({"Y_test": NAMES[:39]}, "39 labels for frames of shape .* in a.npz:X_test"),
        ({"Y_test": NUMBERS[TEST]}, "labels as numbers for the test split"),
        ({"X_test": IQ[TEST, :16]}, r"frames of \(1, 16\) for the test split"),
        ({"snr_test": SNRS[TEST]}, "no SNRs for the train split.*snr_db: false"),
        ({"snr": SNRS[TEST]}, "one array snr for several splits"),
        ({"X_test": IQ[1:41]}, r"another label.* of train \(.* of test \("),
        ({"X_test": IQ[TEST] * np.nan}, "NaN.*frame 0 of test"),
        ({"X_test": IQ[TRAIN], "Y_test": NAMES[TRAIN]}, "train split, after leaving out 80 copies"),
        ({"Y_test": ["BPSK", "FM"] * 20}, "no frame of fm falls to the train split"),
    ],
)
def test_splits_that_do_not_fit_together_are_refused(here, changes, cause):
    np.savez(here / "a.npz", **{k: v for k, v in (OWN | changes).items() if v is not None})
    with pytest.raises(BadInput, match=cause):
        prepare(study_of(here, "a.npz"), out=here / "out")


@pytest.mark.parametrize(
    ("dataset", "cause"),
    [
        ("odd.npz", r"a, b, c, d, e.*dataset: \{file: odd.npz, frames: NAME, labels: NAME\}"),
        (["X.npy", "Y.npy"], "dataset: must be a path, or a mapping"),
        ({"frames": "X.npy"}, "dataset.labels: is missing"),
        (PAIR | {"lables": "a"}, r":\d+: dataset.lables: unknown key; did you mean labels"),
        (PAIR | {"labels": "mode"}, "dataset.labels: must be FILE or FILE:NAME"),
        (PAIR | {"labels": "absent.npy"}, "absent.npy is no file"),
        (PAIR | {"labels": "X.npy"}, "both frames and labels"),
        (PAIR | {"labels": "odd.npz:f"}, "odd.npz has no array f; it has a, b"),
        (PAIR | {"labels": "Y_test.npy"}, "Y_test.npy has 40 labels for frames .* in X.npy"),
        (PAIR | {"classes": ["a", "b"]}, "has names as labels"),
        (PAIR | {"classes": {"BPSK": "a"}}, "label QPSK, which `classes` gives no name"),
        (PAIR | {"classes": ["a", "a"]}, "dataset.classes: has a name twice"),
        (PAIR | {"classes": 2}, "dataset.classes: must be names"),
        (PAIR | {"snr_step": 0}, "dataset.snr_step: must be a positive number"),
        (PAIR | {"snr_step": 2}, "no SNRs for `snr_step`"),
        (PAIR | {"test": "test.npz"}, "dataset.frames: cannot stand beside your own splits"),
        ({"train": "train.npz", "val": "test.npz"}, "dataset.test: is missing"),
    ],
)
def test_a_mapping_that_cannot_work_is_refused(here, dataset, cause):
    with pytest.raises(BadInput, match=cause):
        files_of(here, dataset)


def test_a_list_of_classes_is_not_guessed_to_count_from_zero(here):
    np.save(here / "N.npy", NUMBERS + 1)
    with pytest.raises(BadInput, match=r"from 0 or from 1.*classes: \{1: NAME"):
        files_of(here, PAIR | {"labels": "N.npy", "classes": ["a", "b", "c"]})


def test_the_manuals_mappings_are_understood(tmp_path):
    counts = []
    for block in re.findall(
        r"```yaml\n(dataset:.*?)```", (ROOT / "docs/data.md").read_text(), re.S
    ):
        (tmp_path / "a.yaml").write_text(block)
        document = read(tmp_path / "a.yaml")
        counts.append(len(layout_of(document, check(document).dataset).files))
    assert counts == [2, 2, 1, 6]
