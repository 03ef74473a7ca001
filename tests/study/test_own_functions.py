"""Users' features, augmentations, losses, optimizers and metrics."""

import shutil
from itertools import islice

import numpy as np
import pytest
from sklearn.metrics import log_loss

from amccore import generate
from study import BadInput, load, load_classifier
from study.driver.running import driving, prepare
from study.worker.job import work
from tests.support import ROOT, assert_same_tables, drive, parameters, plan_of, write_study

HEAD = "import numpy as np\nimport torch\nfrom torch import nn\n"
TWINS = """
from amccore.features.samples import iq_components
from amccore.training import augmentations


def features(iq):
    return iq_components(iq)


def augment(iq, rng):
    return augmentations.rotate(iq, rng)


def loss(output, labels, smoothing=0.0):
    return nn.functional.cross_entropy(output, labels, label_smoothing=smoothing)


def optimizer(parameters, lr, momentum=0.9):
    return torch.optim.SGD(parameters, lr, momentum)


def hits(labels, probabilities):
    return np.mean(probabilities.argmax(1) == labels)
"""


def study_of(home, code, changes=(), **settings):
    home.mkdir(exist_ok=True)
    (home / "own.py").write_text(HEAD + code)
    chosen = parameters(**{"lr": 0.05, "epochs": 2} | settings)
    return write_study(home, parameters=chosen, **{"seeds": 1} | dict(changes))


def trained(jobs):
    return [job for job in jobs if job.weights is None]


@pytest.mark.parametrize("model", ["./net.py:build", "cooperative_cnn"])
@pytest.mark.parametrize(
    ("own", "built_in"),
    [
        ({"features": "./own.py:features"}, {}),
        ({"augment": ["./own.py:augment", "flip"]}, {"augment": ["rotate", "flip"]}),
        ({"loss": "./own.py:loss", "smoothing": 0.2}, {"label_smoothing": 0.2}),
        ({"loss": "torch.nn:CrossEntropyLoss", "label_smoothing": 0.2}, {"label_smoothing": 0.2}),
        (
            {"optimizer": "./own.py:optimizer", "momentum": 0.5},
            {"optimizer": "sgd", "momentum": 0.5},
        ),
        ({"optimizer": "torch.optim:SGD", "momentum": 0.5}, {"optimizer": "sgd", "momentum": 0.5}),
    ],
    ids=str,
)
def test_a_copy_of_a_built_in_part_gives_its_results(tmp_path, model, own, built_in):
    methods = {"own": own, "built-in": built_in, "plain": {"lr": 0.05}}
    epochs = drive(study_of(tmp_path, TWINS, {"methods": methods}, model=model)).epochs
    curves = epochs.pivot_table("train_loss", "epoch", "method")
    assert curves["own"].equals(curves["built-in"])
    assert curves["own"].equals(curves["plain"]) == (not built_in)


def test_an_augmentation_sees_each_training_frame_once_an_epoch_and_no_other(tmp_path):
    code = f"""
def spy(iq, rng):
    with open({str(tmp_path / "seen")!r}, "a") as file:
        print(*(f"{{x.real}} {{rng.random()}}" for x in iq[:, 0, 0]), sep="\\n", file=file)
    return iq
"""
    with driving(
        prepare(study_of(tmp_path, code, augment="./own.py:spy"), out=tmp_path)
    ) as campaign:
        (tmp_path / "seen").unlink()
        assert list(work(job := campaign.next_job()))[-1].event.status == "complete"
    samples, draws = np.loadtxt(tmp_path / "seen").T
    values, counts = np.unique(samples.astype("f"), return_counts=True)
    assert set(values) == set(generate(job.signal, 30, split="train").iq[:, 0, 0].real)
    assert np.median(counts) == counts.min() == 2
    assert len(set(draws)) > 2 * 90


def test_parts_are_searched_with_arguments_that_reach_only_them(tmp_path):
    space = {
        "loss": {"values": ["cross_entropy", "./own.py:loss"]},
        "smoothing": {"min": 0, "max": 0.5},
    }
    space["lr"] = {"value": 0.01, "when": {"loss": "./own.py:loss"}}
    trials = drive(study_of(tmp_path, TWINS, {"search": {"trials": 6}}, **space)).runs
    is_own = trials["loss"] == "own.py:loss"
    assert 0 < is_own.mean() < 1
    assert trials["smoothing"].notna().equals(is_own)
    assert trials["label_smoothing"].isna().equals(is_own)
    assert (trials["lr"] == 0.01).equals(is_own)


def test_a_grid_of_one_own_function_is_that_function(tmp_path):
    (arm,) = plan_of(study_of(tmp_path, TWINS, loss={"grid": ["./own.py:loss"]})).scored
    assert arm.space.fixed["loss"] == "own.py:loss"


def test_an_edit_redoes_only_what_the_function_touches(tmp_path):
    changes = {"metrics": ["./own.py:hits"], "baseline": {"loss": "./own.py:loss"}}
    path = study_of(tmp_path, TWINS, changes, loss={"grid": ["cross_entropy", "./own.py:loss"]})
    first = drive(path).scores
    assert list(first["hits"]) == list(first["accuracy"])

    def after(old, new):
        assert old in TWINS
        (tmp_path / "own.py").write_text(HEAD + TWINS.replace(old, new))
        scores = drive(path, jobs=(jobs := [])).scores
        return scores, [job.settings["loss"] for job in trained(jobs)], len(jobs)

    assert after("SGD(parameters, lr, momentum)", "Adam(parameters, lr)")[1:] == ([], 0)
    scores, *work_done = after("return np.mean(", "return 1 - np.mean(")
    assert (list(scores["hits"]), work_done) == (list(1 - first["accuracy"]), [[], 2])
    assert after("=smoothing)", "=smoothing / 2)")[1:] == (["own.py:loss"], 1)
    scores, *work_done = after("def hits", "# Counts.\ndef hits")
    assert (scores.equals(first), work_done) == (True, [[], 0])


def test_an_edit_of_what_a_function_finds_by_its_name_counts_too(tmp_path):
    code = """import importlib
def found(): return {}
def f(labels, probabilities): return getattr(importlib.import_module(__name__), "found")()
"""
    for value in (1, 2):
        scores = drive(study_of(tmp_path, code.format(value), {"metrics": "./own.py:f"})).scores
        assert set(scores["f"]) == {value}


def test_edited_features_are_not_read_from_the_cache(tmp_path):
    code = "def f(iq):\n    return np.stack([iq.real, iq.imag], 2)"
    before = drive(study_of(tmp_path, code, features="./own.py:f")).epochs["train_loss"]
    after = drive(study_of(tmp_path, code + " ** 3", features="./own.py:f")).epochs["train_loss"]
    assert not set(before) & set(after)


@pytest.mark.parametrize("key", ["features", "impairment"])
def test_what_a_function_reads_from_a_file_is_not_read_from_the_cache(tmp_path, key):
    code = f"""
def bent(iq):
    return iq + np.loadtxt({str(tmp_path / "offset")!r})
features = lambda iq: np.stack([bent(iq).real, iq.imag], 2)
impairment = lambda iq, rng: bent(iq)
"""
    own = {key: f"./own.py:{key}"}
    path = (
        study_of(tmp_path, code, **own)
        if key == "features"
        else study_of(tmp_path, code, {"train": own})
    )
    losses = set()
    for offset in ("0", "9"):
        (tmp_path / "offset").write_text(offset)
        losses.add(drive(path, out=tmp_path / offset).epochs["train_loss"][0])
    assert len(losses) == 2


def test_features_with_random_constants_are_the_same_when_the_model_is_loaded(tmp_path):
    code = "W = np.random.randn(64, 9)\ndef f(iq):\n    return np.sort(np.abs(iq[:, 0].imag)) @ W"
    results = drive(study_of(tmp_path, code, model="pointset", features="./own.py:f"))
    model = load_classifier(results.folder)
    frames = generate(model.signal, 30, split="val")
    found = log_loss(frames.labels, model.probabilities(frames.iq))
    assert found == pytest.approx(results.epochs["val_loss"][results.runs["best_epoch"].item() - 1])


def test_a_loss_with_weights_and_an_optimizer_with_plain_state_resume_exactly(tmp_path):
    code = """
class Tempered(nn.Module):
    def __init__(self, pull=0.1):
        super().__init__()
        self.gain, self.pull = nn.Parameter(1 + torch.rand(())), pull

    def forward(self, output, labels):
        return nn.functional.cross_entropy(self.gain * output, labels) + self.pull * self.gain**2


class Counting(torch.optim.Optimizer):
    def __init__(self, parameters, lr):
        super().__init__(parameters, {"lr": lr, "steps": 0})

    @torch.no_grad()
    def step(self):
        self.state["k"] = self.state.get("k", 0) + 1
        for group in self.param_groups:
            group["steps"] += 1
            for weight in group["params"]:
                seen = self.state[weight]["seen"] = self.state[weight].get("seen", 0) + 1
                weight -= group["lr"] * weight.grad * seen / (9 + group["steps"] + self.state["k"])
"""
    own = {"loss": "./own.py:Tempered", "optimizer": "./own.py:Counting", "augment": "flip"}
    path = study_of(tmp_path, code, epochs=3, fresh_frames=True, **own)
    for _ in range(2):
        prepared = prepare(
            path, out=tmp_path / "results", overrides=["resources.checkpoint_seconds=0"]
        )
        with driving(prepared) as campaign:
            for report in islice(work(job := campaign.next_job()), 1):
                campaign.commit(job.run_id, report)
    assert_same_tables(drive(path), drive(path, out=tmp_path / "unbroken"))


@pytest.mark.parametrize(
    ("key", "code", "cause"),
    [
        ("features", "def f(iq):\n    return iq.rael", r"AttributeError.*\(own\.py:5\)"),
        ("features", "def f(iq):\n    return iq", r"real numbers.*not complex64.*\(own\.py:4\)"),
        ("features", "def f(iq):\n    return np.ones((99, 2))", "one row for each"),
        ("features", "def f(iq):\n    return np.nan * iq.real", "finite numbers"),
        (
            "features",
            "def f(iq):\n    return abs(iq) / abs(iq).max()",
            "depends on the other frames",
        ),
        (
            "features",
            "def f(iq):\n    return abs(iq) + np.random.rand()",
            "other features each time",
        ),
        (
            "features",
            "W = np.random.default_rng().random()\nf = lambda iq: abs(iq) * W",
            "each time",
        ),
        (
            "features",
            "def f(iq, lr=1.0):\n    return abs(iq)",
            "features and the training loop both",
        ),
        (
            "features",
            "def f(iq, hidden=1):\n    return abs(iq)",
            "features and the model both take",
        ),
        ("features", "def f(iq, seed=1):\n    return abs(iq)", "argument seed, a column's name"),
        ("augment", "def f(iq):\n    return iq", r"must take \(iq, rng\).*\(own\.py:4\)"),
        ("augment", "def f(iq, rng):\n    iq *= 2", r"complex samples of shape .*not None"),
        ("augment", "def f(iq, rng):\n    return iq[:, :, 1:]", "complex samples of shape"),
        (
            "augment",
            "def f(iq, rng):\n    return iq * np.random.default_rng().random()",
            "same rng",
        ),
        (
            "loss",
            "def f(output, labels):\n    return output[:, 0]",
            r"scalar tensor.*\(own\.py:4\)",
        ),
        ("loss", "def f(output, labels):\n    return output.sum().detach()", "has a gradient"),
        ("loss", "def f(output, labels):\n    return (output - 9).log().mean()", "loss is nan"),
        ("loss", "def f(output, labels, gamma):\n    pass", "default for any other.*gamma"),
        ("loss", "def f(output, labels):\n    return output[labels + 9]", r"IndexError.*own\.py:5"),
        ("loss", "def f(:", r"SyntaxError.*own\.py, line 4"),
        ("loss", "g = 1", "own.py defines no f"),
        (
            "optimizer",
            "def f(parameters, lr):\n    return 1",
            r"torch\.optim\.Optimizer, not int",
        ),
        ("metrics", "def f(labels, p):\n    return p.max(1)", r"one number.*\(own\.py:4\)"),
        ("metrics", "def f(labels, p):\n    return p[:, 7].mean()", r"IndexError.*\(own\.py:5\)"),
    ],
)
def test_a_mistake_is_refused_at_planning_with_its_place(tmp_path, key, code, cause):
    if key == "metrics":
        path = study_of(tmp_path, code, {key: ["./own.py:f"]})
    else:
        path = study_of(tmp_path, code, **{key: "./own.py:f"})
    with pytest.raises(BadInput, match=rf"study\.yaml:\d+: .*({cause})"):
        prepare(path, out=tmp_path / "out")


def test_annotations_bound_an_argument(tmp_path):
    code = """from typing import Annotated, Literal
from pydantic import Field
def f(output, labels, g: Annotated[float, Field(gt=0)] = 1, how: Literal["Sum", "mean"] = "mean"):
    return g * nn.functional.cross_entropy(output, labels, reduction=how.lower())
"""
    path = study_of(tmp_path, code, loss="./own.py:f", g=0.5, how="sum")
    assert prepare(path, out=tmp_path).plan.scored[0].space.fixed["how"] == "Sum"
    for override, cause in (("g=0", "must be greater than 0"), ("how=max", "one of Sum, mean")):
        with pytest.raises(BadInput, match=cause):
            prepare(path, out=tmp_path, overrides=[f"parameters.{override}"])


@pytest.mark.end_to_end
def test_the_example_replaces_all_nine_things_and_runs_from_its_folder_alone(tmp_path):
    home = shutil.copytree(ROOT / "examples/own-code", tmp_path / "example")
    folder = drive(home / "study.yaml", "seeds=1", "search.trials=1", out=tmp_path).folder
    shutil.rmtree(home)
    drive(folder / "study.yaml", "seeds=2", out=tmp_path, jobs=(jobs := []))
    assert [job.seed for job in jobs] == [1, 1]
    results = load(folder)
    row = results.runs.query("method == 'focal'").iloc[0]
    own = ["model", "features", "augment", "loss", "optimizer", "train_noise", "train_impairment"]
    assert all(".py:" in row[column] for column in own)
    model = load_classifier(folder, "focal")
    frames = generate(model.signal, 50, library=model.library)
    assert np.mean(model.probabilities(frames.iq).argmax(1) == frames.labels) > 0.8
    assert row["train_modulations"] == "bpsk,qpsk,star8"
    assert (results.summary.query("test_snr_db == 16")["worst_recall"] > 0.7).all()
    assert (results.summary["worst_recall"] <= results.summary["accuracy"]).all()
