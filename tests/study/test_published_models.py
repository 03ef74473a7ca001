"""Classes as their authors publish them give the results of the same network written for amcstudy."""

import pytest

from study import BadInput, load_classifier
from study.driver.running import prepare
from study.inference.export import export
from tests.support import drive, write_study

CLASS = """
import torch
from torch import nn
{imports}

class Net(nn.Module):
    def __init__(self, {arguments}):
        super().__init__()
        self.body = nn.Sequential(nn.Conv1d(2, 8, 3), nn.BatchNorm1d(8), nn.ReLU())
        self.head = nn.Linear(8, {classes})

    def logits(self, x):
        return self.head(self.body(x).mean(2))

    def forward(self, x):
        return {forward}
{more}
"""
PLAIN = {"arguments": "num_classes=11", "classes": "num_classes", "forward": "self.logits(x)"}
NAMED = "{'features': x.mean(2), 'logits': self.logits(x)}"
SMALL = "def small(widths=(8, 8), num_classes=11):\n    return Net(num_classes * 8 // widths[0])"


def study_of(home, file="net.py", name="Net", settings=(), **changes):
    (home / file).parent.mkdir(parents=True, exist_ok=True)
    (home / file).write_text(CLASS.format(**{"imports": "", "more": ""} | PLAIN | changes))
    chosen = {"model": f"./{file}:{name}", "epochs": 2, "lr": 0.05, "batch_size": 16}
    return write_study(home, parameters=chosen | dict(settings), seeds=1)


def losses(path):
    return list(drive(path).epochs["train_loss"])


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    ours = {"arguments": "shape, k", "classes": "k", "forward": "self.logits(x[:, 0])"}
    return pytest.approx(losses(study_of(tmp_path_factory.mktemp("ours"), **ours)), rel=1e-4)


@pytest.mark.parametrize(
    "habit",
    [
        {},
        {"arguments": "n_classes", "classes": "n_classes"},
        {"arguments": "in_channels=2, *, num_classes"},
        {"arguments": "num_classes, device, widths=[8, 8], mask=None, act=nn.ReLU, **kwargs"},
        {"arguments": "num_classes=11, momentum=0.1, init='xavier', loss='ce', augment=False"},
        {"arguments": "", "classes": "3"},
        {"arguments": "num_classes, shape='abc'", "classes": "len(shape + '')"},
        {
            "arguments": "input_shape, hidden=8, num_classes=11",
            "classes": "num_classes * 8 // hidden",
        },
        {"arguments": "input_shape, hidden=8", "classes": "3 * 8 // hidden"},
        {"name": "small", "more": SMALL},
        {"forward": "self.logits(x.squeeze(1))"},
        {"forward": "self.logits(x.view(-1, 2, 64))", "settings": {"input_layout": "image"}},
        {"forward": "self.logits(x.permute(0, 2, 1))"},
        {"forward": "self.logits(x), x.abs().mean()"},
        {"forward": "x.mean(2), self.logits(x)"},
        {"forward": NAMED},
        {
            "name": "small",
            "more": "def small(pretrained=False, **kwargs):\n    return Net(**kwargs)",
        },
    ],
    ids=str,
)
def test_a_habit_of_published_classes(tmp_path, expected, habit):
    assert losses(study_of(tmp_path, **habit)) == expected


def test_a_class_of_another_layout_with_two_outputs_is_exported(tmp_path):
    results = drive(study_of(tmp_path, forward="self.logits(x.permute(0, 2, 1)), x.mean()"))
    assert export(load_classifier(results.folder), tmp_path / "net.onnx") < 1e-4


def test_a_users_loss_is_given_all_that_the_network_returns(tmp_path, expected):
    more = (
        "def total(out, labels):\n    return nn.functional.cross_entropy(out[0], labels) + out[1]"
    )
    own = {"loss": "./net.py:total"}
    path = study_of(tmp_path, forward="self.logits(x), torch.tensor(7.0)", more=more, settings=own)
    assert [loss - 7 for loss in losses(path)] == expected


def test_a_users_loss_is_given_float32_under_bfloat16(tmp_path):
    more = "def f(out, labels):\n    return (out['logits'] @ torch.ones(3)).square().mean()"
    own = {"loss": "./net.py:f", "precision": "bfloat16"}
    runs = drive(study_of(tmp_path, forward=NAMED, more=more, settings=own)).runs
    assert runs[["status", "precision_used"]].values.tolist() == [["complete", "bfloat16"]]


@pytest.mark.parametrize(
    "imports",
    [
        "from sizes import N",
        "from .sizes import N",
        "from models.sizes import N",
        "from . import N",
        "from util.more import N",
        "from ..util.more import N",
        "import util.more\nN = util.more.N",
    ],
)
def test_imports_from_the_root_of_a_repository_travel_with_the_study(tmp_path, expected, imports):
    home, files = (
        tmp_path / "home",
        {"models/sizes.py": "N = 3", "util/more.py": "from config import N"},
    )
    for name, text in (
        files
        | {
            "config.py": "N = 3",
            "models/__init__.py": "N = 3",
            "README.md": "",
            "secrets_of_mine.py": "",
        }
    ).items():
        (home / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / "repo" / name).write_text(text)
    path = study_of(home, "repo/models/net.py", imports=imports, classes="N")
    assert losses(path) == expected
    (home / "repo").rename(tmp_path / "gone")
    folder = home / "results/tiny"
    drive(folder / "study.yaml", "seeds=2", out=folder.parent, jobs=(jobs := []))
    assert [job.seed for job in jobs] == [1]
    assert not list(folder.rglob("secrets_of_mine.py"))


def test_it_does_not_matter_whether_the_root_of_the_repository_is_on_the_path(
    tmp_path, monkeypatch
):
    (tmp_path / "blocks_of_mine.py").write_text("N = 3")
    path = study_of(tmp_path, "models/net.py", imports="from blocks_of_mine import N", classes="N")
    drive(path)
    monkeypatch.syspath_prepend(tmp_path)
    drive(path, jobs=(jobs := []))
    assert jobs == []


def test_two_repositories_may_each_have_a_file_of_one_name(tmp_path):
    for name, classes in (("a", "3"), ("b", "1 + 2")):
        study_of(tmp_path, f"{name}/{name}.py", imports="from sizes import N", classes="N")
        (tmp_path / name / "sizes.py").write_text(f"N = {classes}")
    models = {"model": {"grid": ["./a/a.py:Net", "./b/b.py:Net"]}, "epochs": 1}
    folder = drive(write_study(tmp_path, parameters=models, seeds=1)).folder
    drive(folder / "study.yaml", out=folder.parent, jobs=(jobs := []))
    assert jobs == []


@pytest.mark.parametrize(
    ("habit", "message"),
    [
        (
            {"forward": "self.logits(x.reshape(-1, 2, 64))"},
            "reads them differently; set input_layout",
        ),
        (
            {"arguments": "num_classes, depth"},
            r"depth has no default.*def build\(input_shape, n_classes\):.*"
            r"return Net\(num_classes=n_classes, depth=\.\.\.\)",
        ),
        (
            {"arguments": "in_channels, num_classes"},
            r"Net\(num_classes=n_classes, in_channels=\.\.\.\)",
        ),
        (
            {"arguments": "outputs=11", "classes": "outputs"},
            r"logits of shape \(2, 3\), not \(2, 11\).*def build\(input_shape",
        ),
        ({"forward": "self.logits(x.cuda())"}, r"\(net\.py:16\).*remove \.cuda\(\)"),
        (
            {"forward": "self.logits(x) + self.body(x)"},
            r"\(2, 2, 64\): The size of [^\n]*\(net\.py:16\)",
        ),
        ({"imports": "1 / 0"}, r"ZeroDivisionError.*\(net\.py:4\)"),
        (
            {"arguments": "num_classes, momentum=0.1", "settings": {"optimizer": "sgd"}},
            "the model and the optimizer both take momentum",
        ),
    ],
)
def test_a_class_that_cannot_work_is_told_how_to(tmp_path, habit, message):
    with pytest.raises(BadInput, match=f"(?s){message}"):
        prepare(study_of(tmp_path, **habit), out=tmp_path / "out")
