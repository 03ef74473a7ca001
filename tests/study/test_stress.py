import json

import pytest
from scipy import optimize, special, stats

from amccore import Signal
from study import BadInput, load
from study.analysis.stress import confirmation
from study.planning.stress_request import read_request
from study.scheduling.stress_searches import limit_of, start_of, worst_condition
from study.storage.folder import Folder
from study.storage.records import Finding
from study.storage.store import Store
from tests.support import (
    EACH_EXECUTOR,
    EXECUTORS,
    amcstudy,
    ask,
    drive,
    plan_of,
    stressed,
    write_study,
)

PLAIN = Signal(modulations=["bpsk"], symbols=1, snr_db=0)
# BPSK has no power on Q until it is turned, and this rule calls a frame with more than 0.3 there
# QPSK. So clean BPSK is lost where sin(phase)^2 = 0.3, however it is trained.
RULE = """
import torch
from torch import nn


class Rule(nn.Module):
    def __init__(self):
        super().__init__()
        self.unused = nn.Parameter(torch.zeros(1))

    def forward(self, x):
        on_q = x[:, 0, 1].square().mean(1)
        return torch.stack([0.3 - on_q, on_q - 0.3], 1) + self.unused


def build(input_shape, n_classes):
    return Rule()
"""


def answered(search, accuracy):
    try:
        signals = next(search)
        while True:
            signals = search.send([accuracy(each) for each in signals])
    except StopIteration as end:
        return end.value


def test_a_limit_is_the_first_drop_even_if_accuracy_comes_back():
    found = answered(
        limit_of(PLAIN, "phase_deg", 0, 90), lambda s: 1 - (45 - abs(s.phase_deg - 45)) / 100
    )
    assert 9.5 <= found.found.phase_deg <= 10 < found.beyond.phase_deg < 10.6


def test_a_limit_far_below_the_range_is_found():
    found = answered(limit_of(PLAIN, "cfo", 0, -0.01), lambda s: 1 - abs(s.cfo) * 5000)
    assert found.found.cfo == pytest.approx(-2e-5, rel=0.06)


def test_an_axis_that_holds_has_no_break_and_a_drawn_one_starts_at_its_median():
    trained = Signal(**dict(PLAIN) | {"beta": {"values": [5, 1, 2]}})
    found = answered(
        limit_of(trained, "beta", start_of(trained, "beta", (1, 8)), 8),
        lambda s: 0.9 - s.beta / 100,
    )
    assert (found.start.beta, found.found.beta, found.beyond) == (2, 8, None)


def test_the_worst_condition_is_found_inside_the_ranges():
    search = worst_condition(PLAIN, {"beta": (0.5, 8), "timing": (-1, 1)}, 80)
    found = answered(search, lambda s: abs(s.beta - 3) / 8 + abs(s.timing + 0.4)).found
    assert (found.beta, found.timing) == pytest.approx((3, -0.4), rel=0.25)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "net.py").write_text(RULE)
    signal = {"modulations": ["bpsk", "qpsk"], "symbols": 64, "snr_db": 60}
    methods = {"rule": {"model": "./net.py:build", "epochs": 1}, "bayes": {"model": "bayes"}}
    study = write_study(tmp_path, signal=signal, methods=methods, parameters={}, test=None, seeds=3)
    return drive(study).folder


def test_findings_agree_with_theory_and_are_confirmed_on_frames_of_their_own(folder):
    probes = stressed(folder, "phase_deg=-20:80", "beta=1:4")
    table = load(folder).stress
    assert set(table["method"]) == {"rule"}
    limits = table[table["finding"] == "limit"]
    assert limits["axis_limit"].tolist() == pytest.approx([1, 4, -20, 33.2], rel=0.05)
    assert limits["breaks_at"].notna().tolist() == [False, False, False, True]
    assert limits["drop_at_break"].iloc[-1] == 0.5
    (worst,) = table[table["finding"] == "worst"].itertuples()
    assert (worst.accuracy, worst.start_accuracy, worst.test_phase_deg > 33.2) == (0.5, 1, True)
    assert table["confirmed"].tolist() == [True] * 5
    seeds = {part.frames_seed for probe in probes for part in probe.parts}
    assert {part.seed for probe in probes for part in probe.parts} == {0, 1, 2}
    assert seeds == {20_000, 20_001, 20_002, 30_000, 30_001, 30_002}
    assert stressed(folder, "beta=1:4", "phase_deg=-20:80") == []


def test_a_limit_in_noise_is_that_of_a_plain_simulation(folder):
    def lost(degrees):
        noise = stats.norm(0, 0.05**0.5).rvs((2, 4000, 64), random_state=0)
        turn = special.cosdg(degrees), special.sindg(degrees)
        i, q = (((noise[n] + turn[n]) ** 2).mean(1) for n in (0, 1))
        return (q / (i + q) > 0.3).mean() / 2

    stressed(folder, "phase_deg=0:45", db=10, frames=300)
    limit = load(folder).stress["axis_limit"].max()
    assert limit == pytest.approx(
        optimize.brentq(lambda x: lost(x) - 0.1, 0, 45, xtol=0.01), rel=0.06
    )


@pytest.mark.parametrize(
    ("correct", "confirmed"),
    [
        ([[900, 910, 905], [880, 885, 884]], True),
        ([[900, 910, 905], [700, 705, 704]], False),
        ([[900, 910, 905], [900, 700, 884]], None),
        ([[900, 910, 905], [805, 812, 811], [797, 806, 804]], True),
        ([[900, 910, 905], [880, 885, 884], [870, 876, 874]], False),
        ([[900, 910, 905], [900, 700, 884], [890, 690, 880]], None),
        ([[900], [880]], None),
    ],
)
def test_a_limit_is_confirmed_only_by_seeds_that_agree(correct, confirmed):
    limit = Finding(axis="cfo", start=PLAIN, found=PLAIN, search_accuracy=0, correct=correct)
    assert confirmation(limit, 1000).confirmed is confirmed


def test_more_seeds_replace_the_findings(folder):
    stressed(folder, "beta=1:2")
    drive(folder / "study.yaml", "seeds=4", out=folder.parent)
    stressed(folder, "beta=1:2")
    assert load(folder).stress["seeds"].tolist() == [4, 4]


@pytest.mark.parametrize("executor", EACH_EXECUTOR)
@pytest.mark.end_to_end
def test_the_command_fills_every_view(folder, executor):
    options = ["--range", "phase_deg=0:80", "--trials", 4, "--frames", 10, *EXECUTORS[executor]]
    assert "phase_deg=32.5" in amcstudy("stress", folder, *options).stdout
    tracked = dict(ask(folder / "mlflow.db", "SELECT key, value FROM metrics WHERE key LIKE '%/%'"))
    assert (tracked["limit/phase_deg_up"], tracked["worst/accuracy"]) == (32.5, 0.5)
    assert "10 frames), “rule” did worst at phase_deg=" in (folder / "report.html").read_text()
    assert (folder / "figures" / "stress.pdf").exists()
    sql = "SELECT finding FROM stress"
    assert len(json.loads(amcstudy("query", folder, "--sql", sql, "--format", "json").stdout)) == 2


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (["phase=0:1"], "did you mean phase_deg"),
        (["beta=1-2"], "KEY=LOW:HIGH"),
        (["beta=2:1"], "below the second"),
        (["beta=0:1"], "must be above 0"),
        (["cfo=0:100"], "must be from -0.5 to 0.5"),
        (["cfo=0:0.1", "cfo=0:0.2"], "give it once"),
        (["adc_bits=1:inf"], "both ends must be finite"),
        (["alpha=1:2"], "alpha needs noise: stable, which no arm has"),
        (["antenna_correlation=0:0.5"], "needs several antennas"),
    ],
)
def test_a_wrong_range_is_refused(finished, written, cause):
    plan = Store(Folder(finished.parent / "results/tiny")).plan()
    with pytest.raises(BadInput, match=cause):
        read_request(written, None, 1, 1, plan)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("noise=cauchy", "--set noise: must be one of ggn, stable"),
        ("doppler=0.01", "doppler needs fading: rayleigh or"),
        ("cfo=fast", "--set cfo=fast"),
        ("symbols=3", "choose from"),
    ],
)
def test_a_wrong_setting_is_refused(finished, setting, cause):
    plan = Store(Folder(finished.parent / "results/tiny")).plan()
    with pytest.raises(BadInput, match=cause):
        read_request([], None, 1, 1, plan, [setting])


def test_a_range_that_reaches_no_arm_is_neither_taken_nor_listed(finished):
    plan = Store(Folder(finished.parent / "results/tiny")).plan()
    assert "beta" not in read_request([], None, 1, 1, plan, ["noise=stable"]).ranges
    with pytest.raises(BadInput, match="beta needs noise: ggn"):
        read_request(["beta=1:3"], None, 1, 1, plan, ["noise=stable"])


def test_only_arms_with_several_antennas_have_their_correlation_searched(tmp_path):
    train = [{"name": "one"}, {"name": "two", "rx": 2, "antenna_correlation": 0.5}]
    plan = plan_of(write_study(tmp_path, train=train))
    request = read_request([], None, 1, 1, plan)
    searched = [request.ranges_for(arm.signal) for arm in plan.scored]
    assert ["antenna_correlation" in each for each in searched] == [False, True]


def test_another_noise_is_searched_and_an_axis_that_is_off_starts_at_its_mild_end(finished):
    folder = finished.parent / "results/tiny"
    plan = Store(Folder(folder)).plan()
    default = read_request([], None, 1, 1, plan, ["noise=stable", "adc_bits=8"]).ranges
    assert default.keys() - read_request([], None, 1, 1, plan).ranges.keys() == {
        "alpha",
        "adc_bits",
    }
    axes = ("alpha=0.5:2", "adc_bits=1:8", "dc_offset_db=-30:10")
    stressed(folder, *axes, settings=["noise=Stable", "alpha=2"], frames=4)
    table = load(folder).stress
    limits = table.query("finding == 'limit'")[["axis", "axis_start", "axis_end"]]
    assert limits.values.tolist() == [
        ["alpha", 2, 0.5],
        ["dc_offset_db", -30, 10],
        ["adc_bits", 8, 1],
    ]
    assert set(table["test_noise"]) == {"stable"}
    assert table["ranges"].str.contains("noise=Stable, alpha=2").all()
