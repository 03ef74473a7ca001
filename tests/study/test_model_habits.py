"""What users' networks do: each habit gives the right result, or is refused at planning."""

import pytest

from amccore import generate
from study import BadInput, load_classifier
from study.driver.running import prepare
from study.inference.export import export
from tests.support import drive, write_study

NET = """
import numpy as np
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, n_classes):
        super().__init__()
        self.body = nn.Sequential(nn.Conv1d(2, 8, 1), nn.BatchNorm1d(8), nn.ReLU())
        self.head = nn.Linear(8, n_classes)
        {more}

    def logits(self, x):
        return self.head(self.body(x).mean(2))

    def forward(self, x):
        return {forward}


def build(input_shape, n_classes, heads=2):
    return Net(n_classes)
"""
PLAIN = "self.logits(x[:, 0])"


def study_of(directory, forward, more="", **settings):
    directory.mkdir(exist_ok=True)
    (directory / "net.py").write_text(NET.format(forward=forward, more=more))
    chosen = {"model": "./net.py:build", "epochs": 3, "lr": 0.05, "batch_size": 16} | settings
    return write_study(directory, parameters=chosen, seeds=1)


@pytest.mark.parametrize(
    "forward",
    [
        f"{PLAIN}.softmax(1)",
        f"{PLAIN} if self.training else {PLAIN}.softmax(1)",
        f"{PLAIN}.log_softmax(1)",
        "self.logits(x.squeeze())",
    ],
)
def test_a_habit_that_changes_no_result(tmp_path, forward):
    plain, ours = drive(study_of(tmp_path / "plain", PLAIN)), drive(study_of(tmp_path, forward))
    for column in ("train_loss", "val_loss"):
        assert list(ours.epochs[column]) == pytest.approx(list(plain.epochs[column]), rel=0.02)
    assert list(ours.runs["macs"]) == list(plain.runs["macs"]) == [2 * 8 * 64 + 8 * 3]
    model = load_classifier(ours.folder)
    iq = generate(model.signal, 2).iq
    assert [model.predict(frame[None])[0] for frame in iq] == list(model.predict(iq))


def test_a_softmax_is_exported_as_logits_and_a_squeeze_is_named(tmp_path):
    softmax, squeeze = (
        load_classifier(drive(study_of(tmp_path / str(n), forward, epochs=1)).folder)
        for n, forward in enumerate([f"{PLAIN}.softmax(1)", "self.logits(x.squeeze())"])
    )
    assert export(softmax, tmp_path / "model.onnx") < 1e-4
    with pytest.raises(BadInput, match="squeeze"):
        export(squeeze, tmp_path / "model.onnx")


def test_a_softmax_is_found_in_a_network_that_standardises_its_input(tmp_path):
    standard = "self.logits((x[:, 0] - x.mean((1, 3))[..., None]) / x.std((1, 3))[..., None])"
    plain, ours = (
        drive(study_of(tmp_path / str(n), forward, epochs=1)).epochs["val_loss"].item()
        for n, forward in enumerate([standard, f"{standard}.softmax(1)"])
    )
    assert ours == pytest.approx(plain, rel=1e-3)


def test_a_network_on_images_is_tried_on_what_images_hold(tmp_path):
    forward = "self.logits((x + x.mean(0)).sqrt()[:, :2].flatten(2))"
    with pytest.raises(BadInput, match="depends on the other frames"):
        prepare(study_of(tmp_path, forward, features="kd", pixels=16), out=tmp_path / "out")


@pytest.mark.filterwarnings("ignore:.*torch.jit.script.*deprecated")
def test_a_scripted_network_runs(tmp_path):
    path = study_of(tmp_path, PLAIN)
    plain = drive(path, out=tmp_path / "plain").epochs["val_loss"]
    code = (tmp_path / "net.py").read_text()
    (tmp_path / "net.py").write_text(
        code.replace("Net(n_classes)", "torch.jit.script(Net(n_classes))")
    )
    assert list(drive(path).epochs["val_loss"]) == pytest.approx(list(plain), rel=0.02)


def test_complex_weights_are_trained(tmp_path):
    more = "self.taps = nn.Conv1d(1, 2, 3, dtype=torch.complex64)"
    forward = "self.logits(self.taps(torch.complex(x[:, :, 0], x[:, :, 1])).abs())"
    taps = []
    for lr in (0, 0.05):
        results = drive(study_of(tmp_path / str(lr), forward, more, lr=lr))
        assert list(results.runs["status"]) == ["complete"]
        taps.append(load_classifier(results.folder).classifier.module.taps.weight)
    assert (taps[0].imag != taps[1].imag).all()


@pytest.mark.parametrize(
    ("forward", "more", "cause"),
    [
        (
            "self.head(self.mix(self.body(x[:, 0]).transpose(1, 2)).mean(1))",
            "self.mix = nn.TransformerEncoderLayer(8, 2, 16)",
            "depends on the other frames",
        ),
        (PLAIN, "self.body[1] = nn.BatchNorm1d(8, track_running_stats=False)", "other frames"),
        (f"{PLAIN}.softmax(0)", "", "other frames"),
        (f"{PLAIN}.sigmoid()", "", "ends in a sigmoid"),
        (f"{PLAIN}.exp().add_(1)", "", "modified by an inplace operation"),
        (f"{PLAIN}.detach()", "", "does not require grad"),
        ("self.logits(x.reshape(2, 2, -1))", "", r"batch of 3 frames .*not \(2, 3\)"),
        (f"{PLAIN}[:, :: 2 if self.training else 1].missing", "", r"missing.*\(net\.py:18\)"),
        (PLAIN, "self.requires_grad_(False)", "no weights to train"),
        (f"{PLAIN} * np.random.default_rng().uniform(1, 9)", "", "one seed"),
        (f"{PLAIN} + 1e-3 * self.training * np.random.default_rng().normal()", "", "one seed"),
        (
            f"{PLAIN} * (self.rng.integers(1, 9) if self.training else 1)",
            "self.rng = np.random.default_rng()",
            "one seed",
        ),
        (f"__import__('time').sleep(99 * self.training) or {PLAIN}", "", r"it hung.*net\.py:18"),
        (f"{PLAIN} * self.gain", "self.gain = 9 ** np.random.default_rng().normal()", "one seed"),
    ],
)
def test_a_habit_that_would_spoil_results_is_refused_with_its_cause(tmp_path, forward, more, cause):
    limit = ["resources.stall_seconds=1"] if "hung" in cause else []
    with pytest.raises(BadInput, match=rf"parameters\.model: net\.py:build .*({cause})"):
        prepare(study_of(tmp_path, forward, more), out=tmp_path / "out", overrides=limit)


@pytest.mark.parametrize("heads", [{"values": [2, 3, 4]}, {"min": 2, "max": 4}])
def test_a_value_in_the_middle_of_a_domain_is_tried(tmp_path, heads):
    path = study_of(tmp_path, PLAIN, heads=heads)
    code = (tmp_path / "net.py").read_text()
    (tmp_path / "net.py").write_text(
        code.replace("    return Net(", "    nn.MultiheadAttention(8, heads)\n    return Net(")
    )
    with pytest.raises(BadInput, match=r"with heads=3: .*divisible"):
        prepare(path, out=tmp_path / "out")
