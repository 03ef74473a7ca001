"""A study imports only the libraries that it uses."""

import json
import pickle
import subprocess
import sys

from tests.support import drive, parameters, write_study

UNUSED = {
    *("h5py", "sigmf", "soundfile", "soxr", "sklearn", "onnx", "onnxruntime"),
    *("mlflow", "alembic", "sqlalchemy", "duckdb", "vl_convert", "pandas", "pyarrow"),
    *(f"scipy.{part}" for part in ("fft", "io", "linalg", "ndimage", "optimize", "signal")),
    *(f"scipy.{part}" for part in ("sparse", "spatial", "stats")),
}
JOB_THEN_PLAN = """
import json, pickle, sys
from study.worker.job import work

assert [report.event for report in work(pickle.load(sys.stdin.buffer))][-1].status == "complete"
of_job = list(sys.modules)
from study.cli.main import app

app(["plan", sys.argv[1], "--out", sys.argv[2]], standalone_mode=False)
print(json.dumps([of_job, list(sys.modules)]))
"""


def test_a_plain_job_and_a_plain_plan_import_nothing_for_files_or_views(tmp_path):
    chosen = parameters(model="dilnet", width=0.1, epochs=1, lr=0.01)
    path = write_study(tmp_path, parameters=chosen, seeds=1)
    drive(path, jobs=(jobs := []))
    command = [sys.executable, "-c", JOB_THEN_PLAN, path, tmp_path / "other"]
    printed = subprocess.check_output(command, input=pickle.dumps(jobs[0]))
    of_job, of_plan = json.loads(printed.splitlines()[-1])
    assert (UNUSED | {"optuna"}) & set(of_job) == set()
    assert UNUSED & set(of_plan) == set()
