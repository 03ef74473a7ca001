"""Studies on a user's data set, and recordings as test cells."""

import hashlib
import json
import shutil
import sys

import h5py
import numpy as np
import pytest
import soundfile

from amccore import Signal, generate
from amccore.sources.conditions import SPLITS
from dashboards.figures.cost import accuracies
from dashboards.report import write_report
from dashboards.sources import Study
from study import BadInput, load
from study.analysis.statistics import wilson
from study.driver.running import prepare
from study.plugins.components import resolve
from study.storage.folder import Folder
from study.worker.data import Data
from study.worker.user_data import labelled_frames
from tests.radio import CARRIER, RATE, SYMBOL_RATE, burst, on_air, write_sigmf
from tests.support import MODEL, drive, parameters, write_study

NAMES = ["BPSK", "QPSK", "My <b>mode</b>"]
AIR = {"symbol_rate": SYMBOL_RATE, "carrier": CARRIER}
LINK = {"modulations": ["bpsk", "qpsk"], "symbols": 64, "samples_per_symbol": 2, "pulse": "rrc"}
LEARNS = parameters(lr=0.05, epochs=12)
TWO = {"modulations": ["bpsk", "qpsk"]}


def write_dataset(path, levels=(0, 20), scale=0.008, **changes):
    link = {"modulations": ["bpsk", "qpsk", "4ask"], "symbols": 64}
    made = [generate(Signal(**link, snr_db=db), 50, seed=db) for db in levels]
    arrays = {
        "X": scale * np.concatenate([each.iq[:, 0] for each in made]),
        "y": np.array(NAMES)[np.concatenate([each.labels for each in made])],
        "snr": np.repeat(levels, 150),
    }
    path.parent.mkdir(exist_ok=True, parents=True)
    np.savez(path, **{k: v for k, v in (arrays | changes).items() if v is not None})


def data_study(directory, **changes):
    if not (directory / "my data" / "é.npz").exists():
        write_dataset(directory / "my data" / "é.npz")
    path = write_study(directory, dataset="my data/é.npz", parameters=parameters(lr=0.1))
    study = json.loads(path.read_text()) | dict.fromkeys(["signal", "frames", "test"]) | changes
    path.write_text(json.dumps(study, indent=1))
    return path


@pytest.mark.end_to_end
def test_a_data_set_is_scored_at_each_snr_and_reported(tmp_path):
    results = drive(data_study(tmp_path, parameters=parameters(lr=0.05, epochs=12)))
    summary = results.summary
    assert summary[["test_snr_db", "frames", "train_frames"]].values.tolist() == [
        [0, 60, 60],
        [20, 60, 60],
    ]
    assert summary["accuracy"][1] > 0.6
    assert set(results.confusion["true_class"]) == {"bpsk", "qpsk", "my <b>mode</b>"}
    sha256 = hashlib.sha256((tmp_path / "my data" / "é.npz").read_bytes()).hexdigest()
    assert set(summary["train_sha256"]) == {sha256}
    write_report(Folder(results.folder))
    page = (results.folder / "report.html").read_text()
    assert (sha256 in page, "same frames of a data set" in page, "<b>mode" in page) == (1, 1, 0)
    assert "over all classes: 30." in page
    assert str(tmp_path) not in (results.folder / "records" / "plan.json").read_text()


def test_the_plan_says_what_it_has_read(tmp_path):
    assert prepare(data_study(tmp_path), out=tmp_path).externals.files.dataset.description == (
        "The data set has frames of (1, 64) (antennas, samples), split 180 / 60 / 60, with snr_db "
        "{0,20} and the classes bpsk, my <b>mode</b>, qpsk."
    )


def stored_examples(job, source, split):
    return Data(job, resolve(job.model)).source(source).examples(split, 0)


def test_no_run_trains_or_selects_on_a_frame_that_any_run_is_tested_on(tmp_path):
    jobs, seen = [], {"fit": set(), "test": set()}
    drive(data_study(tmp_path, parameters=parameters(epochs=1)), jobs=jobs)
    for job in jobs:
        uses = [("fit", job.signal, "train"), ("fit", job.signal, "val")]
        for use, source, split in uses + [("test", cell.signal, "test") for cell in job.cells]:
            seen[use] |= {row.tobytes() for row in stored_examples(job, source, split).inputs[:]}
    assert (len(seen["fit"]), len(seen["test"]), seen["fit"] & seen["test"]) == (240, 60, set())


@pytest.mark.parametrize("model", [{"model": "hoc_svm"}, {"model": "cyclonet", "oversampling": 1}])
def test_the_scale_of_a_data_set_does_not_matter(tmp_path, model):
    found = []
    for scale in (2.0**-7, 2.0**10):
        write_dataset(tmp_path / str(scale) / "my data" / "é.npz", scale=scale, snr=None)
        study = data_study(tmp_path / str(scale), parameters=model, seeds=1)
        results = drive(study, jobs=(jobs := []))
        parts = [stored_examples(jobs[0], jobs[0].signal, split).inputs[:] for split in SPLITS]
        found.append({row.tobytes() for row in np.concatenate(parts)})
        assert results.summary["test_snr_db"].isna().tolist() == [True]
    assert found[0] == found[1]


def test_seeds_that_share_test_frames_do_not_multiply_them(tmp_path):
    study = data_study(tmp_path, parameters={"model": "hoc_svm"}, seeds=3, test={"snr_db": 0})
    (row,) = drive(study).summary.itertuples()
    assert (row.ci_low, row.ci_high) == pytest.approx(wilson(row.accuracy, 30))


def test_training_at_each_snr_gives_one_curve(tmp_path):
    write_dataset(tmp_path / "my data" / "é.npz", snr=np.tile(np.repeat([0, 20], [20, 30]), 6))
    chosen = {"signal": {"modulations": ["4-PSK", "2psk"]}, "train": {"snr_db": {"grid": [0, 20]}}}
    results = drive(data_study(tmp_path, **chosen, seeds=1))
    assert results.robustness[["levels", "train_modulations"]].values.tolist() == [[2, "qpsk,bpsk"]]
    assert results.summary["frames"].tolist() == [16, 24]


def test_a_moved_study_goes_on_and_a_changed_file_supersedes_its_runs(tmp_path):
    drive(data_study(tmp_path / "here", seeds=1))
    moved = shutil.move(tmp_path / "here", tmp_path / "there")
    jobs, folder = [], moved / "results" / "tiny"
    drive(folder / "study.yaml", "seeds=2", out=moved / "results", jobs=jobs)
    assert [job.seed for job in jobs] == [1]

    def causes(*overrides):
        prepared = prepare(moved / "study.yaml", out=moved / "results", overrides=overrides)
        return prepared.history.newly_superseded(prepared.plan)

    assert causes("split_seed=1") == {"signal.split_seed": 2}
    assert causes("split=[0.8, 0.1, 0.1]") == {"signal.split": 2}
    write_dataset(moved / "my data" / "é.npz", scale=1)
    assert causes() == {"the data set": 2}
    with pytest.raises(RuntimeError, match="not the file that the study was planned with"):
        stored_examples(jobs[0], jobs[0].signal, "train")
    shutil.rmtree(moved / "my data")
    assert len(load(folder).scores) == 4


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"dataset": "absent.npz"}, r":\d+: dataset: .*absent.npz is no file"),
        ({"dataset": "net.py"}, "of no known kind"),
        ({"frames": {"val": 5}}, "frames.val: is for signals"),
        ({"split": [60, 20, 20]}, "split: must be the fractions"),
        ({"split": [0.998, 0.001, 0.001]}, "no frame of bpsk.* falls to the val split"),
        ({"train": {"tx": 2}}, "train.tx: is for generated frames"),
        ({"train": {"modulations": ["bpsk", "8psk"]}}, "has no class 8psk"),
        ({"test": {"snr_db": {"grid": [0, 5]}}}, r"test.snr_db: .*no SNR 5.0; it has \{0,20\}"),
        ({"parameters": {"model": "bayes"}}, "a data set does not say"),
        ({"parameters": parameters(fresh_frames=True)}, "a data set has no more"),
        ({"dataset": None}, "signal: is missing"),
    ],
)
def test_a_data_study_that_cannot_work_is_refused(tmp_path, changes, cause):
    with pytest.raises(BadInput, match=cause):
        prepare(data_study(tmp_path, **changes), out=tmp_path / "out")


def air_study(directory, *entries):
    soundfile.write(directory / "a b.wav", on_air(500, burst("bpsk", 1100), 500).real, RATE)
    notes = [
        {"sample_start": 0, "sample_count": 2000, "label": "qpsk"},
        {"sample_start": 2000, "sample_count": 1300, "label": "BPSK"},
    ]
    write_sigmf(
        directory / "two", on_air(burst("qpsk", 200), burst("bpsk", 130)), annotations=notes
    )
    signal = LINK | {"snr_db": 15, "phase_deg": {"min": 0, "max": 360}}
    model = {"model": "cyclonet", "epochs": 10, "batch_size": 10}
    return write_study(directory, signal=signal, parameters=model, test=list(entries))


@pytest.mark.end_to_end
def test_recordings_are_test_cells(tmp_path):
    swept = {"name": "swept", "cfo": {"grid": [0, 0.01, 0.02]}}
    entries = [{"recording": "a b.wav", "label": "2PSK", **AIR}, swept]
    entries.append({"name": "annotated", "recording": "two.sigmf-meta", **AIR})
    results = drive(air_study(tmp_path, *entries))
    scores = results.scores.query("seed == 0").set_index("test").loc[["a b.wav", "annotated"]]
    assert scores["frames"].tolist() in ([15, 5], [16, 5], [17, 5])
    assert (scores["accuracy"] == 1).all()
    assert scores["test_snr_db"].isna().all()
    assert results.scores["test_cfo"].dropna().unique().tolist() == [0, 0.01, 0.02]
    write_report(Folder(results.folder))
    assert sorted(p.name for p in results.folder.glob("figures/imp*.png")) == ["impairments.png"]
    again = prepare(results.folder / "study.yaml", out=tmp_path / "results")
    assert again.plan.cells == again.history.recorded.plan.cells


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"label": "8psk"}, "test.0.label: is not among the trained classes"),
        ({"label": None}, "no annotations with a core:label"),
        ({"symbol_rate": -1}, "test.0.symbol_rate: must be greater than 0"),
        ({"symbolrate": 1}, "did you mean symbol_rate"),
        ({"carrier": 20_000}, "test.0.recording: .*no frame that stands out"),
    ],
)
def test_a_recording_that_cannot_be_scored_is_refused_at_planning(tmp_path, changes, cause):
    study = air_study(tmp_path, {"recording": "a b.wav", "label": "bpsk", **AIR, **changes})
    with pytest.raises(BadInput, match=cause):
        prepare(study, out=tmp_path / "out")


def test_a_recording_leaves_the_curve_of_training_at_each_snr_whole(tmp_path):
    study = air_study(tmp_path, {}, {"name": "air", "recording": "a b.wav", "label": "bpsk", **AIR})
    each = ["train.snr_db={grid: [0, 9]}", "methods={a: {}, b: {lr: 0.1}}", "baseline=a"]
    results = drive(study, *each, "parameters.epochs=1")
    curves = results.robustness.query("method == 'b'")
    assert curves["levels"].tolist() == [2, 1, 1]
    scores = results.summary.query("test == 'air'").pivot_table("accuracy", "train", "method")
    assert results.comparisons["difference"][1:].tolist() == pytest.approx(
        list(scores["b"] - scores["a"])
    )


def test_a_model_that_needs_the_scale_needs_a_recordings_snr(tmp_path):
    entry = {"recording": "a b.wav", "label": "bpsk", **AIR}
    with pytest.raises(BadInput, match="give `assumed_snr_db`"):
        drive(air_study(tmp_path, entry), "parameters.model=pointset")
    study = air_study(tmp_path, entry | {"assumed_snr_db": 0})
    prepared = prepare(study, out=tmp_path, overrides=["parameters.model=pointset"])
    (arm,) = prepared.plan.scored
    tuning = prepared.plan.cells_of(arm)[0].signal.receiver
    frames = labelled_frames(tmp_path / "a b.wav", tuning, "bpsk", arm.signal)["bpsk"]
    assert np.mean(np.abs(frames) ** 2) == pytest.approx(2)


def test_naming_the_commonest_class_is_chance(tmp_path):
    labels = np.where(np.arange(300) % 10, "usual", "rare")
    write_dataset(tmp_path / "my data" / "é.npz", y=labels)
    results = drive(data_study(tmp_path, parameters={"model": "hoc_svm"}, seeds=3))
    (row,) = results.robustness.itertuples()
    assert (row.mean_accuracy, row.seeds_at_chance, row.ci_over) == (0.9, 3, "frames")
    assert (row.ci_low, row.ci_high) == pytest.approx(wilson(0.9, 60))
    (drawn,) = accuracies(Study(Folder(results.folder))).itertuples()
    assert (drawn.ci_low, drawn.ci_high) == pytest.approx(wilson(0.9, 60))


def test_a_model_of_an_installed_package(tmp_path, monkeypatch):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab" / "nets.py").write_text(MODEL)
    monkeypatch.syspath_prepend(tmp_path)
    chosen = parameters(lr=0.01, hidden={"grid": [4, 8]}, epochs=1)
    packaged = drive(write_study(tmp_path / "a", parameters=chosen | {"model": "lab.nets:build"}))
    del sys.modules["lab"], sys.modules["lab.nets"]
    shipped = drive(write_study(tmp_path / "b", parameters=chosen))
    assert packaged.epochs["val_loss"].tolist() == shipped.epochs["val_loss"].tolist()


def test_fresh_frames_are_new_in_each_epoch(tmp_path):
    old, new = (
        drive(
            write_study(tmp_path / str(fresh), parameters=parameters(lr=0.01, fresh_frames=fresh))
        )
        for fresh in (False, True)
    )
    same = old.epochs["train_loss"] == new.epochs["train_loss"]
    assert same.tolist() == [True, False, False] * 2


@pytest.mark.parametrize("features", [["iq", "kd"], ["kd", "iq"], ["iq", "density", "kd"]])
def test_every_searched_feature_is_checked_against_a_recording(tmp_path, features):
    study = air_study(tmp_path, {"recording": "a b.wav", "label": "bpsk", **AIR})
    (tmp_path / "net.py").write_text(
        "from torch import nn\n"
        "def build(shape, n): return nn.Sequential(nn.Flatten(), nn.LazyLinear(n))"
    )
    chosen = json.dumps({"model": "./net.py:build", "pixels": 16, "features": {"values": features}})
    with pytest.raises(BadInput, match=r"with features=(kd|density): .*give `assumed_snr_db`"):
        prepare(study, out=tmp_path, overrides=[f"parameters={chosen}"])


def noise_study(directory, labels, levels, **changes):
    frames = np.random.default_rng(0).normal(size=(len(labels), 2, 64))
    write_dataset(directory / "my data" / "é.npz", X=frames, y=labels, snr=levels)
    return data_study(directory, parameters={"model": "hoc_svm"}, seeds=1, **changes)


def test_a_rare_class_is_tested_or_the_study_refused(tmp_path):
    labels, levels = ["bpsk"] * 200 + ["qpsk"] * 200 + ["16qam"] * 40, np.arange(440) % 20
    confusion = drive(noise_study(tmp_path, labels, levels)).confusion
    assert confusion.query("true_class == '16qam'")["count"].sum() == 8
    with pytest.raises(BadInput, match=r"no frame of 16qam at snr_db 0\.0 falls to the test split"):
        drive(noise_study(tmp_path, labels, levels, test={"snr_db": 0}))
    with pytest.raises(BadInput, match=r"no frame of 16qam.* falls to the (val|test) split"):
        drive(noise_study(tmp_path, labels[:402], levels[:402]))


def test_the_advice_on_too_many_snrs_can_be_followed(tmp_path):
    labels, levels = ["a", "b"] * 400, np.random.default_rng(0).uniform(-20, 30, 800)
    with pytest.raises(BadInput, match=r"as in np\.round") as refusal:
        drive(noise_study(tmp_path, labels, levels))
    rounded = eval(str(refusal.value).rpartition("as in ")[2], {"np": np, "snr": levels})
    assert drive(noise_study(tmp_path, labels, rounded)).summary["frames"].sum() == 160


def test_the_plan_says_when_it_has_assumed_class_names(tmp_path):
    frames, labels = np.random.default_rng(0).random((120, 1024, 2)), np.eye(24).repeat(5, 0)
    write_dataset(tmp_path / "my data" / "é.npz", X=frames, Y=labels, Z=[0] * 120, y=None, snr=None)
    said = prepare(data_study(tmp_path), out=tmp_path).externals.files.dataset.description
    assert "these are assumed, since it looks like RadioML 2018" in said


@pytest.mark.parametrize(
    "storage", [{"compression": "gzip"}, {"chunks": (100, 8, 1)}, {"as_columns": True}]
)
def test_a_file_whose_frames_are_scattered_is_read_once(tmp_path, monkeypatch, storage):
    frames = np.random.default_rng(0).random((200, 64, 2), np.float32)
    results, reads, read = {}, [], h5py.Dataset.__getitem__

    def counted(array, *arguments, **options):
        reads.append(array.name)
        return read(array, *arguments, **options)

    for name, options in (("plain", {}), ("scattered", dict(storage))):
        (tmp_path / name).mkdir()
        with h5py.File(tmp_path / name / "a.h5", "w") as file:
            data = frames.transpose(1, 2, 0) if options.pop("as_columns", False) else frames
            file.create_dataset("X", data=data, **options)
            file["y"] = np.arange(200) % 2
        results[name] = drive(data_study(tmp_path / name, dataset="a.h5")).epochs["val_loss"]
        monkeypatch.setattr(h5py.Dataset, "__getitem__", counted)
    assert results["scattered"].equals(results["plain"])
    assert reads.count("/X") == 1


def test_a_label_does_not_overrule_a_recordings_annotations(tmp_path):
    study = air_study(tmp_path, {"recording": "two.sigmf-meta", "label": "bpsk", **AIR})
    with pytest.raises(BadInput, match="has an annotation of qpsk"):
        prepare(study, out=tmp_path)


def test_a_recording_is_received_once_for_all_seeds(tmp_path, monkeypatch):
    monkeypatch.setenv("AMCSTUDY_CACHE", str(tmp_path / "cache"))
    calls = []
    monkeypatch.setattr(
        "study.worker.stored.labelled_frames", lambda *a: calls.append(a) or labelled_frames(*a)
    )
    entries = ({"name": n, "recording": "a b.wav", "label": n, **AIR} for n in ("bpsk", "qpsk"))
    results = drive(air_study(tmp_path, *entries), "parameters.epochs=1", "seeds=2")
    assert (len(results.scores), len(calls)) == (4, 2)
    assert results.confusion.groupby("cell")["true_class"].agg(set).map(len).tolist() == [1, 1]
    assert set(results.confusion["true_class"]) == {"bpsk", "qpsk"}
