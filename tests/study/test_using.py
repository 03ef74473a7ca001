"""A trained run in use: loaded, exported, and on recordings."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
import soundfile

from amccore import generate
from amccore.models import MODELS
from study import BadInput, load, load_classifier
from study.inference.export import export
from study.plugins.components import resolve
from study.worker.data import Data
from tests.radio import CARRIER, RATE, SYMBOL_RATE, burst, on_air
from tests.support import MODEL, ROOT, amcstudy, call, drive, parameters, plan_of, write_study


@pytest.fixture(scope="module")
def on_the_air(tmp_path_factory):
    small = ["frames={train: 300, val: 20, test: 20}", "test={snr_db: 15}", "seeds=2"]
    small += ["parameters.lr=0.02", "parameters.width=1", "parameters.epochs=6"]
    return drive("over-the-air", *small, out=tmp_path_factory.mktemp("air"))


def test_recordings_are_classified(on_the_air, tmp_path):
    names = ["bpsk", "qpsk", "oqpsk", "8psk"]
    paths = [tmp_path / f"={name} é.wav" for name in names]
    for name, path in zip(names, paths, strict=True):
        soundfile.write(path, on_air(4000, burst(name, 2200), 3000).real, RATE)
    tuning = ["--symbol-rate", SYMBOL_RATE, "--carrier", CARRIER + 100, "--format", "json"]
    np.ones(9999, np.complex64).tofile(raw := tmp_path / "raw.cf32")
    done = amcstudy("classify", on_the_air.folder, *paths, raw, *tuning, code=2)
    assert done.stderr == f"error: {raw} does not hold its sample rate; give --sample-rate\n"
    for found, name, path in zip(json.loads(done.stdout), names, paths, strict=True):
        shares = found.pop("shares")
        assert found == {"file": str(path), "frames": 8, "label": name}
        assert (len(shares), sum(shares.values()), shares[name] > 0.5) == (8, 1, True)


def test_the_name_of_a_gqrx_file_gives_its_rate_and_frequency(on_the_air, tmp_path):
    path = tmp_path / f"gqrx_20240101_000000_433000000_{RATE:.0f}_fc.raw"
    on_air(burst("8psk", 2200)).astype(np.complex64).tofile(path)
    for carrier in (CARRIER, 433e6 + CARRIER):
        tuning = ["--symbol-rate", SYMBOL_RATE, "--carrier", carrier, "--format", "json"]
        assert json.loads(call("classify", on_the_air.folder, path, *tuning))[0]["label"] == "8psk"
    air = {"recording": str(path), "symbol_rate": SYMBOL_RATE, "carrier": carrier, "label": "8psk"}
    plan = plan_of("over-the-air", overrides=[f"test={json.dumps([air])}"])
    receiver = plan.cells_of(plan.scored[0])[-1].signal.receiver
    assert (receiver.sample_rate, receiver.carrier) == (RATE, CARRIER)


def test_a_loaded_run_scores_as_it_did_in_its_study(on_the_air):
    for score in on_the_air.scores.itertuples():
        model = load_classifier(on_the_air.folder, score.run_id)
        signal = model.signal.model_copy(update={"snr_db": 15.0})
        frames = generate(signal, 20, score.seed, split="test")
        truth = np.array(model.classes)[frames.labels]
        assert np.sum(model.predict(frames.iq[:, 0]) == truth) == score.correct
    for wrong in (frames.iq[..., 1:], frames.iq.real, frames.iq * np.nan):
        with pytest.raises(ValueError, match=r"expected complex frames|NaN"):
            model.predict(wrong)


def test_a_run_is_found_by_its_method_or_its_search(tmp_path):
    methods = {"a": {}, "b": {"hidden": 4, "lr": 0.01}, "bayes": {"model": "bayes"}}
    results = drive(write_study(tmp_path, methods=methods))
    runs = results.runs.query("method == 'a'").sort_values("val_accuracy", kind="stable")
    winner, loser = (runs.query(f"stage == 'search' and {x}selected") for x in ("", "not "))
    best = runs.query("stage == 'final'")["val_accuracy"].max()
    for name in ("a", winner["run_id"].item()):
        found = load_classifier(results.folder, name).run_id
        assert runs.set_index("run_id").loc[found, ["stage", "val_accuracy"]].tolist() == [
            "final",
            best,
        ]
    wrong = {None: "one of 3 arms", "c": "no run or method c", "bayes": "is a reference"}
    for name, cause in (wrong | {loser["run_id"].iloc[0]: "has no weights"}).items():
        with pytest.raises(BadInput, match=cause):
            load_classifier(results.folder, name)


def test_random_values_outside_a_models_weights_are_those_of_its_run(tmp_path):
    drawn = "self.fault, self.turn = fault, torch.randn(2, 2)"
    code = MODEL.replace("self.fault = fault", drawn).replace("(x[:, 0])", "(self.turn @ x[:, 0])")
    (tmp_path / "net.py").write_text(code)
    results = drive(write_study(tmp_path, parameters=parameters(lr=0.1), test=None))
    for run in results.runs.itertuples():
        model = load_classifier(results.folder, run.run_id)
        frames = generate(model.signal, 30, run.seed, split="val")
        right = model.predict(frames.iq) == np.array(model.classes)[frames.labels]
        assert right.mean() == pytest.approx(run.val_accuracy)


def test_a_run_of_the_first_format_scores_as_it_did(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "fixtures" / "format-1", tmp_path / "old")
    scores = load(folder).scores.query("model != 'bayes' and test_beta == 2 and test_snr_db == 8")
    assert set(scores["method"]) == {"dilnet", "gsenet", "own"}
    for score in scores.itertuples():
        model = load_classifier(folder, score.run_id)
        frames = generate(model.signal, 40, score.seed, split="test")
        right = model.predict(frames.iq) == np.array(model.classes)[frames.labels]
        # Another CPU may round a frame near a boundary the other way.
        assert abs(right.sum() - score.correct) <= 1


def test_frames_at_another_scale_are_refused_by_a_model_that_depends_on_it(tmp_path):
    chosen = {"model": "pointset", "epochs": 5, "batch_size": 16}
    model = load_classifier(drive(write_study(tmp_path, parameters=chosen, seeds=1)).folder)
    frames = generate(model.signal, 20)
    assert np.mean(model.predict(frames.iq) == np.array(model.classes)[frames.labels]) > 0.6
    for gain in (0.008, 2**15):
        with pytest.raises(ValueError, match="expects a signal of power 1"):
            model.predict(gain * frames.iq)


@pytest.mark.exports
@pytest.mark.parametrize("name", sorted(set(MODELS) - {"bayes", "hoc_svm"}))
def test_every_network_is_exported(tmp_path, name):
    small = {"model": name, "epochs": 1, "width": 0.1, "pixels": 16}
    taken = {"model", *(each.name for each in MODELS[name].parameters)}
    chosen = {key: value for key, value in small.items() if key in taken}
    model = load_classifier(drive(write_study(tmp_path, parameters=chosen, seeds=1)).folder)
    export(model, tmp_path / "model.onnx")
    assert str(ROOT).encode() not in (tmp_path / "model.onnx").read_bytes()
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    inputs = model.inputs(generate(model.signal, 3).iq)
    (logits,) = session.run(None, {"input": inputs})
    np.testing.assert_allclose(logits, model.classifier.logits(inputs), atol=1e-4)


@pytest.mark.exports
def test_an_exported_model_scales_by_the_median_itself(tmp_path):
    space = parameters(lr=0.1, features="iq_median")
    model = load_classifier(drive(write_study(tmp_path, parameters=space, seeds=1)).folder)
    export(model, tmp_path / "model.onnx")
    iq = generate(model.signal, 3).iq
    iq[:, 0, 0] = 1e4
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (logits,) = session.run(None, {"input": 0.008 * np.stack([iq.real, iq.imag], 2)})
    np.testing.assert_allclose(logits, model.classifier.logits(model.inputs(iq)), atol=1e-4)


@pytest.mark.end_to_end
def test_an_exported_model_is_used_from_its_metadata_alone(tmp_path):
    folder = drive(write_study(tmp_path, parameters=parameters(lr=0.1), seeds=1)).folder
    amcstudy("export", folder, "--to", tmp_path / "m é.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m é.onnx")
    about = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert about["recipe"]["input_shape"] == [1, 2, 64]
    model = load_classifier(folder)
    iq = generate(model.signal, 10).iq
    (logits,) = session.run(None, {"input": 0.008 * np.stack([iq.real, iq.imag], 2)})
    assert [about["classes"][n] for n in logits.argmax(1)] == model.predict(iq).tolist()


def test_frames_made_as_the_manual_shows_are_none_that_the_run_has_seen(tmp_path):
    drive(
        write_study(tmp_path, parameters=parameters(lr=0.1, epochs=1), seeds=1), jobs=(jobs := [])
    )
    (job,) = jobs
    model = resolve(job.model)
    extract, source = model.extractor(job.settings), Data(job, model).source(job.signal)
    ours = {row.tobytes() for row in extract(generate(job.signal, 30, seed=0))}
    seen = {
        split: {row.tobytes() for row in source.examples(split, 30).inputs}
        for split in ("train", "val", "test")
    }
    assert {split: len(ours & rows) for split, rows in seen.items()} == dict.fromkeys(seen, 0)
    asked = extract(generate(job.signal, 30, seed=0, split="train"))
    assert {row.tobytes() for row in asked} == seen["train"]
