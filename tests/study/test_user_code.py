"""Users' code: all its files are known, and nothing passes from one network to the next."""

import sys

import pytest
import torch

from amccore import generate
from study import BadInput, load_classifier
from study.driver.running import prepare
from study.worker.job import work
from tests.support import drive, write_study

HEAD = "import random\nimport numpy as np\nimport torch\nfrom torch import nn\n"
NET = (
    HEAD
    + """
{imports}

def build(input_shape, n_classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(128, 16), {bend}(), nn.Linear(16, n_classes))
"""
)
HELPER = "from torch import nn\n\ndef bend():\n    return nn.{}()\n"
BACKBONE = (
    HEAD
    + """
TRUNK = nn.Sequential(nn.Flatten(), nn.Linear(128, 16), nn.ReLU())

def build(input_shape, n_classes):
    return nn.Sequential(TRUNK, nn.Linear(16, n_classes))
"""
)
JITTER = (
    HEAD
    + """
class Net(nn.Linear):
    def forward(self, x):
        return super().forward(x.flatten(1) * ({} if self.training else 1))

def build(input_shape, n_classes):
    return Net(128, n_classes)
"""
)


def study_of(directory, files, model="./net.py:build", **changes):
    for name, code in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(code)
    return write_study(directory, parameters={"model": model, "epochs": 2, "lr": 0.01}, **changes)


def losses(results):
    return results.epochs.groupby("seed")["train_loss"].agg(tuple).to_dict()


@pytest.fixture
def on_the_path(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "installed")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] in ("lab", "helper")]:
        del sys.modules[name]


LAYOUTS = {
    "a file beside it": ("net.py", "from helper import bend", "bend", "helper.py"),
    "a relative import": ("net.py", "from . import helper", "helper.bend", "helper.py"),
    "a folder beside it": ("net.py", "import parts.helper", "parts.helper.bend", "parts/helper.py"),
    "a package": ("net.py", "from parts import bend", "bend", "parts/__init__.py"),
    "an import in a function": (
        "net.py",
        "def bend():\n    import helper as h\n    return h.bend()",
        "bend",
        "helper.py",
    ),
    "an installed package": (
        "installed/lab/net.py",
        "from .helper import bend",
        "bend",
        "installed/lab/helper.py",
    ),
    "a standard name": ("net.py", "from .statistics import bend", "bend", "statistics.py"),
    "its own path": (
        "net.py",
        "import sys\nsys.path.insert(0, 'HERE/elsewhere')\nfrom helper import bend",
        "bend",
        "elsewhere/helper.py",
    ),
    "the path": ("net.py", "from helper import bend", "bend", "installed/helper.py"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.usefixtures("on_the_path")
def test_an_edited_helper_is_noticed_but_not_its_comments(tmp_path, layout):
    entry, imports, bend, helper = LAYOUTS[layout]
    imports = imports.replace("HERE", str(tmp_path))
    files = {entry: NET.format(imports=imports, bend=bend), helper: HELPER.format("ReLU")}
    model = "./net.py:build" if entry == "net.py" else "lab.net:build"
    path = study_of(tmp_path, files, model, seeds=1)
    first = drive(path).runs["arm"].item()
    for name, code in files.items():
        (tmp_path / name).write_text(f'"""Ours."""\n# A note.\n{code.replace("()", "(  )")}\n\n')
    drive(path, jobs=(jobs := []))
    assert jobs == []
    (tmp_path / helper).write_text(HELPER.format("Identity"))
    results = drive(path, "seeds=2")
    assert results.runs.query("superseded")["arm"].tolist() == [first]
    assert first not in set(results.scores["arm"])
    assert isinstance(load_classifier(results.folder).classifier.module[2], torch.nn.Identity)


def test_the_files_travel_with_the_job_and_the_folder(tmp_path):
    net = NET.format(imports="from parts.inner import bend", bend="bend")
    inner = "from helper import bend\n"
    files = {"net.py": net, "parts/inner.py": inner, "helper.py": HELPER.format("ReLU")}
    folder = drive(study_of(tmp_path, files), jobs=(jobs := [])).folder
    for name in files:
        (tmp_path / name).unlink()
    assert list(work(jobs[0]))[-1].event.status == "complete"
    drive(folder / "study.yaml", out=folder.parent, jobs=(jobs := []))
    assert jobs == []
    assert "helper" not in sys.modules


@pytest.mark.usefixtures("on_the_path")
def test_a_node_with_another_version_of_an_installed_helper_does_no_work(tmp_path):
    net = NET.format(imports="from lab.helper import bend", bend="bend")
    files = {"installed/lab/net.py": net, "installed/lab/helper.py": HELPER.format("ReLU")}
    drive(study_of(tmp_path, files, "lab.net:build"), jobs=(jobs := []))
    (tmp_path / "installed/lab/helper.py").write_text(HELPER.format("Tanh"))
    (report,) = work(jobs[0])
    assert "does not have the study's version of lab.helper" in report.event.reason


def test_two_models_cannot_have_one_name(tmp_path):
    files = {f"{x}/net.py": NET.format(imports="", bend=f"nn.{x}") for x in ("ReLU", "Tanh")}
    path = study_of(tmp_path, files, {"grid": [f"./{name}:build" for name in files]})
    with pytest.raises(BadInput, match=r"two different files are called net\.py"):
        prepare(path, out=tmp_path)


@pytest.mark.parametrize(
    ("file", "model"), [("net.py", "./net.py:build"), ("installed/lab/net.py", "lab.net:build")]
)
@pytest.mark.usefixtures("on_the_path")
def test_weights_that_a_module_holds_pass_to_no_other_network(tmp_path, file, model):
    methods = {"one": {}, "same": {"model": "./plain.py:build"}}
    files = {file: BACKBONE, "plain.py": NET.format(imports="", bend="nn.ReLU")}
    results = drive(study_of(tmp_path, files, model, methods=methods, baseline="one"))
    curves = results.epochs.pivot_table("train_loss", ["seed", "epoch"], "method")
    assert curves["one"].equals(curves["same"])
    assert results.comparisons[["difference", "verdict"]].values.tolist() == [[0, "unresolved"]]
    runs = results.runs.query("method == 'one'")
    models = [load_classifier(results.folder, run_id) for run_id in runs["run_id"]]
    for model, run in zip(models, runs.itertuples(), strict=True):
        frames = generate(model.signal, 30, run.seed, split="val")
        right = model.probabilities(frames.iq).argmax(1) == frames.labels
        assert right.mean() == pytest.approx(run.val_accuracy)


@pytest.mark.parametrize("draw", ["np.random.uniform(0.5, 1.5)", "random.uniform(0.5, 1.5)"])
def test_the_seed_reaches_every_global_generator(tmp_path, draw):
    path = study_of(tmp_path, {"net.py": JITTER.format(draw)})
    plain = study_of(tmp_path / "plain", {"net.py": JITTER.format(1)})
    assert (
        losses(drive(path)) == losses(drive(path, out=tmp_path / "again")) != losses(drive(plain))
    )


def test_a_script_that_seeds_torch_as_it_is_imported_still_gets_weights_of_each_seed(tmp_path):
    path = study_of(tmp_path, {"net.py": JITTER.format(1) + "torch.manual_seed(42)\n"})
    results = drive(path, "parameters.lr=0")
    models = [load_classifier(results.folder, run_id) for run_id in results.runs["run_id"]]
    assert not torch.equal(*(model.classifier.module.weight for model in models))
