"""Files as people write them, and what is refused."""

import pytest

from study import BadInput
from study.driver.running import prepare

FILE = """\
name: mine
signal:
  modulations: [bpsk, qpsk, 16qam]
  symbols: 128
  tx: 2
  rx: 4
  snr_db: 0
frames: {train: 20, val: 10, test: 10}
test:
  beta: {grid: [1, 2]}
parameters:
  model: dilnet
  width: 0.1
  tdia_window: 5
  lr: 0.001
seeds: 2
"""


def plan_of(tmp_path, text, *overrides, **options):
    path = tmp_path / "mine.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return prepare(path, out=tmp_path / "out", overrides=overrides, **options).plan


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("seeds: 2", "seed: 2", 16, "did you mean seeds"),
        ("signal:", "signals:", 2, "did you mean signal"),
        ("  rx: 4", "  rxx: 4", 6, "did you mean rx"),
        ("val: 10", "valid: 10", 8, "did you mean val"),
        ("seeds: 2", "seeds: 2\nseeds: 3", 17, "repeats the key"),
        ("  lr: 0.001", "  lr: 0.001\n  width: 1", 16, "mine.yaml:13"),
        ("tdia_window: 5", "tdia_window: 4", 14, "use 3 or 5"),
        ("tdia_window: 5", "tdia_window: {values: [3, 6]}", 14, "must be odd"),
        ("tdia_window: 5", "tdia_window: {min: 3, max: 9, step: 1}", 14, "must be odd"),
        ("tdia_window: 5", "tdia_windw: 5", 14, "did you mean tdia_window"),
        ("tdia_window: 5", "tdia_window: [3, 5]", 14, "{grid: [...]}"),
        ("tdia_window: 5", "se_reduction: 4", 14, "no arm takes"),
        ("tdia_window: 5", "features: kd", 14, "must be iq"),
        ("tdia_window: 5", "penalty_weights: [1, 2]", 14, "a list of 3"),
        ("tdia_window: 5", "loss: cross_entropy\n  penalty_weights: 1", 15, "needs loss"),
        ("tdia_window: 5", "epochs: {value: 2, when: {loss: pes}}", 14, "one of pse"),
        ("tdia_window: 5", "epochs: {value: 2, when: {los: pse}}", 14, "`when` must hold"),
        ("tdia_window: 5", "epochs: 2.5", 14, "whole number"),
        ("lr: 0.001", "lr: 0,001", 15, "such as 0.5"),
        ("lr: 0.001", "lr: .nan", 15, "finite number"),
        ("lr: 0.001", "lr: {min: 0, max: 1, log: true}", 15, "above 0"),
        ("[1, 2]", "[0, 2]", 10, "above 0"),
        ("{grid: [1, 2]}", "-1", 10, "above 0"),
        ("{grid: [1, 2]}", "{min: 0, max: 2}", 10, "above 0"),
        ("{grid: [1, 2]}", "[1, 2]", 10, "ambiguous"),
        ("  snr_db: 0", "  snr_db: 0\n  ebn0_db: 0", 8, "keep one"),
        ("  snr_db: 0", "  snr_db: -10:10:2", 7, "valid number"),
        ("  snr_db: 0", "  snr_db: .nan", 7, "number of dB"),
        ("  snr_db: 0", "  snr_db:", 7, "has no value"),
        ("  snr_db: 0\n", "", 2, "give snr_db or ebn0_db"),
        ("  symbols: 128\n", "", 2, "symbols: is missing"),
        ("symbols: 128", "symbols: 127", 4, "such as 128"),
        ("symbols: 128", "symbols: {values: [64, 128]}", 4, "cannot be drawn"),
        ("symbols: 128", "symbols: 100000000", 4, "at most"),
        ("  rx: 4", "  rx: 4\n  pulse: rrc", 7, "2 or more"),
        ("16qam]", "17qam]", 3, "unknown modulation"),
        ("16qam]", "4PSK]", 3, "listed twice"),
        ("beta: {grid: [1, 2]}", "symbols: 256", 10, "input shape"),
        ("beta: {grid: [1, 2]}", "rx: 2", 10, "input shape"),
        ("model: dilnet", "model: dilnett", 12, "did you mean dilnet"),
        ("model: dilnet", "model: ./absent.py:build", 12, "cannot load"),
        ("seeds: 2", "resources: {cpus: 4096}", 16, "this machine has"),
        ("seeds: 2", "resources: {gpus: 64}", 16, "one GPU"),
        ("seeds: 2", "seeds: 0", 16, "greater than or equal to 1"),
        ("seeds: 2", "seeds: true", 16, "must be a number"),
        ("seeds: 2", "baseline: gsenet", 16, "not a method"),
        ("seeds: 2", "objective: worst_val_accuracy", 16, "add validate"),
        ("seeds: 2", "objective: accuracy", 16, "'val_accuracy'"),
        ("train: 20", "train: 10000000", 8, "GB"),
        ("name: mine", "name: ../mine", 1, "slash"),
        ("name: mine", "name: ..", 1, "dot"),
        ("  tx: 2", "  tx:\N{NO-BREAK SPACE}2", 6, "no-break spaces"),
        ("  tx: 2", "\ttx: 2", 5, "indent with spaces"),
        ("lr: 0.001", "lr: {grid: {min: 0, max: 1, step: 0.0002}}", 15, "2,000 arms"),
        ("lr: 0.001", "lr: {values: [1, 2]}\nsearch: {trials: 1000000}", 16, "limit is"),
    ],
)
def test_bad_input_is_refused_with_file_line_and_mend(tmp_path, old, new, line, words):
    assert old in FILE
    with pytest.raises(BadInput) as refusal:
        plan_of(tmp_path, FILE.replace(old, new))
    assert f"mine.yaml:{line}: " in str(refusal.value)
    assert words in str(refusal.value)
    assert not (tmp_path / "out").exists()


def test_a_gpu_that_is_not_there_is_refused_on_this_machine_only(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    with pytest.raises(BadInput, match=r"resources\.gpus: each run asks for 0\.5"):
        plan_of(tmp_path, FILE, "resources.gpus=0.5")
    assert plan_of(tmp_path, FILE, "resources.gpus=0.5", address="auto").resources.gpus == 0.5


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "expected keys"),
        ("- a", "expected keys"),
        (FILE + "#" * 300_000, "kB at most"),
        ("a: &a [*a]", "aliases expanded"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "aliases",
        ),
        ("a: " + "[" * 5000, "cannot be read"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (FILE.replace("mine", "é").encode("latin-1"), "UTF-8"),
    ],
    ids=range(8),
)
def test_what_is_no_study_is_refused(tmp_path, text, words):
    with pytest.raises(BadInput, match=words):
        plan_of(tmp_path, text)


@pytest.mark.parametrize(
    "saved",
    [
        FILE.encode("utf-8-sig"),
        FILE.encode("utf-16"),
        FILE.replace("\n", "\r\n"),
        "---\n" + FILE.replace("\n", "  # β\n\n"),
        FILE.replace("0.001", "1e-3"),
        FILE.replace("128", "128.0").replace("[1, 2]", "[1.0, 2.0]").replace("5", "5.0"),
        FILE.replace("[bpsk, qpsk, 16qam]", "[2PSK, QPSK, QAM-16]").replace("dilnet", "DilNet"),
        FILE.replace("name: mine\n", ""),
        FILE.replace("  rx: 4", "  rx: '4'\n  channel: Per_Frame") + "search: {sampler: TPE}",
        FILE.replace("  lr:", "  epochs: 20\n  lr:") + "search:\ntrain:\n",
    ],
    ids=range(10),
)
def test_a_file_as_people_save_it_plans_like_a_clean_one(tmp_path, saved):
    assert plan_of(tmp_path, saved) == plan_of(tmp_path, FILE)


@pytest.mark.parametrize("name", ["2026-01-01", "1.10", "no", "étude β 1"])
def test_a_name_stays_as_typed(tmp_path, name):
    assert plan_of(tmp_path, FILE.replace("mine", name)).name == name


def test_overrides_apply_in_order_and_replace_the_other_snr_key(tmp_path):
    plan = plan_of(tmp_path, FILE, "seeds=9", "seeds=4", "signal.ebn0_db={min: 0, max: 3}")
    assert plan.seeds == 4
    assert plan.scored[0].signal.snr_db is None
    with pytest.raises(BadInput, match=r"^--set: parameters\.tdia_window: must be odd"):
        plan_of(tmp_path, FILE, "parameters.tdia_window=8")


def test_a_size_changes_sections_key_by_key_and_the_name(tmp_path):
    text = FILE + "sizes:\n  paper:\n    frames: {train: 50}\n    parameters: {tdia_window: 7}\n"
    plan = plan_of(tmp_path, text, size="paper")
    arm = plan.scored[0]
    assert (plan.name, arm.train_frames, plan.val_frames) == ("mine-paper", 50, 10)
    assert (arm.space.fixed["tdia_window"], arm.space.fixed["width"]) == (7, 0.1)
    with pytest.raises(BadInput, match=r"mine\.yaml:20: parameters\.tdia_window"):
        plan_of(tmp_path, text.replace("window: 7", "window: 8"), size="paper")
