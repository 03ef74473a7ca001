"""The commands that start no Ray."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys

import pytest

import study
from study import load
from study.tables.columns import is_reserved
from study.tables.freshness import TABLES
from tests.support import ROOT, amcstudy, call, parameters, read_table, records, write_study
from tests.synthetic import fill

FORMULA = '=HYPERLINK("x") [red]\x1b[2J'


def accuracy(job, signal):
    return (
        0.8 + 0.02 * signal.snr_db + 0.01 * (job.seed % 7) - 0.1 * (signal.beta != job.signal.beta)
    )


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    home = tmp_path_factory.mktemp("it's [a] beta=7 *")
    noise = write_study(
        home,
        name="noise",
        methods={"narrow": {}, FORMULA: {"hidden": 16}, "broken": {"fault": "raise"}},
        baseline="narrow",
        train={"beta": {"grid": [1, 2]}},
        test={"beta": {"grid": [1, 2]}, "snr_db": {"grid": [0, 8]}},
    )
    first = fill(
        noise, home, accuracy, fails=lambda job: "it broke" * (job.settings["fault"] == "raise")
    )
    space = {"model": "dilnet", "width": 0.05, "epochs": 2, "tdia_window": {"values": [3, 5]}}
    return first, fill(write_study(home, name="mimo", parameters=space), home, accuracy)


def test_query_joins_studies_with_different_parameters(folders):
    sql = "SELECT study, max(hidden) AS h, max(tdia_window) AS w FROM runs GROUP BY 1 ORDER BY 1"
    assert json.loads(call("query", *folders, folders[0], "--sql", sql, "--format", "json")) == [
        {"study": "mimo", "h": None, "w": 5},
        {"study": "noise", "h": 16, "w": None},
    ]


def test_users_text_stays_text_in_a_spreadsheet_and_a_terminal(folders):
    sql = "SELECT DISTINCT method, -7 AS db FROM runs WHERE hidden = 16"
    rows = list(csv.reader(io.StringIO(call("query", folders[0], "--sql", sql, "--format", "csv"))))
    assert rows == [["method", "db"], ["'" + FORMULA, "-7"]]
    for printed in (call("query", folders[0], "--sql", sql), call("status", folders[0])):
        assert "[red]" in printed
        assert "\x1b" not in printed


def test_status_gives_progress_reasons_and_winners(folders):
    printed = call("status", folders[0])
    assert "26/30 runs ended (20 complete, 6 failed); finished" in printed
    assert "4 final runs are left out" in printed
    assert printed.count("it broke") == 6
    best = load(folders[0]).runs.query("stage == 'search' and selected").iloc[0]
    assert f"lr={best['lr']:.3g}" in printed


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["query", "FOLDER", "--sql", "SELECT nonsense FROM runs"], "nonsense"),
        (["query", "FOLDER", "--sql", " "], "no query"),
        (["status", "FOLDER/.."], "not a study folder"),
        (["report", "absent"], "not a study folder"),
        (["run", "quickstart-mino"], "did you mean quickstart-mimo"),
        (["run", "quickstart-mimo", "--set", "seeds"], "KEY=VALUE"),
        (["run", "quickstart-mimo", "--size", "huge"], "no size huge"),
        (["run", "quickstart-mimo", "quickstart-mimo"], "two studies are called"),
        (["init", "nothing"], "no preset"),
    ],
)
def test_bad_input_exits_with_2(folders, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    assert words in call(*(each.replace("FOLDER", str(folders[0])) for each in arguments), code=2)
    assert list(tmp_path.iterdir()) == []


def test_all_studies_are_checked_before_any_is_run(tmp_path):
    bad = write_study(tmp_path / "bad", name="bad", parameters=parameters(epochs=0))
    done = amcstudy("run", write_study(tmp_path), bad, cwd=tmp_path, code=2)
    assert re.fullmatch(
        r"error: \S+study\.yaml:\d+: parameters\.epochs: must be from 1 .*\n", done.stderr
    )
    assert not (tmp_path / "results").exists()


def test_init_writes_a_file_that_plans_and_never_overwrites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "quickstart-noise" in call("init", "quickstart-mimo")
    assert "8 runs (5 search, 3 final), 12 cells" in call("plan", "study.yaml")
    written = (tmp_path / "study.yaml").read_text()
    call("init", code=2)
    assert (tmp_path / "study.yaml").read_text() == written


def test_models_lists_parameters():
    assert re.search(r"tdia_window +5 +3 to 63, odd", call("models"))


def test_reading_results_imports_nothing_heavy(folders):
    script = (
        "import sys, study, dashboards.report, study.cli.status, study.cli.query, study.cli.main;"
        f"study.load({str(folders[0])!r}).summary;"
        "print({'torch', 'ray', 'mlflow', 'optuna'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


QUESTIONS = re.findall(
    r"## (.*?)\n.*?```sql\n(.*?)```.*?```python\n(.*?)```",
    (ROOT / "docs/questions.md").read_text(),
    re.S,
)


def test_there_are_ten_questions():
    assert len(QUESTIONS) == 10


@pytest.mark.parametrize(("question", "sql", "code"), QUESTIONS, ids=range(len(QUESTIONS)))
def test_each_documented_question_has_one_answer_in_sql_and_pandas(folders, question, sql, code):
    by_sql = json.loads(call("query", folders[0], "--sql", sql, "--format", "json"))
    scope = {"results": load(folders[0])}
    exec(code, scope)
    by_pandas = json.loads(scope["answer"].to_json(orient="records"))
    assert by_sql, question
    assert by_sql == [pytest.approx(row) for row in by_pandas]


def test_every_column_is_documented(folders):
    page, results = (ROOT / "docs/tables.md").read_text(), load(folders[0])
    settings = next(iter(records(folders[0]).values())).settings.keys()
    for table in TABLES:
        for column in set(read_table(results, table).columns) - settings:
            stem = re.sub("^(train|test)_|(?<=.)_ci_(low|high)$", "", column)
            assert re.search(rf"`({column}|{stem})`", page), column


def test_query_tells_two_folders_of_one_name_apart(folders, tmp_path):
    copy = shutil.copytree(folders[0], tmp_path / "it's a copy")
    sql = "SELECT study, count(*) AS n FROM summary GROUP BY ALL"
    rows = json.loads(call("query", *folders, copy, "--sql", sql, "--format", "json"))
    assert {row["study"]: row["n"] for row in rows} == {
        "mimo": 2,
        str(folders[0]): 24,
        str(copy): 24,
    }


def test_no_parameter_can_be_named_like_a_column_of_any_table(folders):
    results, settings = load(folders[0]), next(iter(records(folders[0]).values())).settings
    with_parameters = set(TABLES) - {"effects", "importance", "findings"}
    columns = {column for table in with_parameters for column in getattr(results, table).columns}
    assert {column for column in columns if not is_reserved(column)} == set(settings)


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda folder: study.load(7), "expected a path"),
        (lambda folder: study.load_classifier(None), "expected a path"),
        (lambda folder: study.load_classifier(folder, run=[0]), "must be a run's id"),
        (lambda folder: study.run(7), "expected a path"),
        (lambda folder: study.run("quickstart-mimo", out=None), "expected a path"),
        (lambda folder: study.run("quickstart-mimo", overrides={"seeds": 2}), "must be a list"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(folders, use, words):
    with pytest.raises(study.BadInput, match=words):
        use(folders[0])
