"""What `amcstudy classify` refuses, and how the user goes on."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from amccore import Signal, generate
from study import BadInput
from study.cli.main import app
from study.driver.running import prepare
from tests.radio import CARRIER, RATE, SYMBOL_RATE, burst, on_air, raw
from tests.support import drive, parameters, write_study

LINK = {"modulations": ["bpsk", "qpsk"], "symbols": 64, "samples_per_symbol": 2, "pulse": "rrc"}
AIR = {"symbol_rate": SYMBOL_RATE, "carrier": CARRIER, "sample_rate": RATE}
QUICK = {"parameters": parameters(lr=0.1, epochs=1), "seeds": 1}


def classify(folder, path, *options):
    return CliRunner().invoke(app, ["classify", str(folder), str(path), *options, "--format=json"])


@pytest.mark.parametrize(
    ("impairments", "is_refused"),
    [
        ({}, True),
        ({"phase_deg": 30, "iq_gain_db": 1}, True),
        ({"phase_deg": {"min": -180, "max": 180}}, False),
        ({"channel": "per_frame"}, False),
    ],
)
def test_a_model_of_one_carrier_phase_needs_a_synchronised_recording(
    tmp_path, impairments, is_refused
):
    path = raw(tmp_path, on_air(burst("qpsk", 600)))
    cell = {"recording": path.name, "label": "qpsk", **AIR}
    signal = LINK | {"snr_db": 15} | impairments
    results = drive(write_study(tmp_path, signal=signal, test=[cell], **QUICK))
    assert results.scores["frames"].tolist() == [9]
    options = [f"--{key.replace('_', '-')}={value}" for key, value in AIR.items()]
    done = classify(results.folder, path, *options)
    assert done.exit_code == (2 if is_refused else 0)
    if is_refused:
        assert "--synchronised" in done.stderr
        done = classify(results.folder, path, *options, "--synchronised")
    assert json.loads(done.stdout)[0]["frames"] == 9


def test_a_data_sets_model_is_not_fed_a_recording_at_an_unknown_rate(tmp_path):
    made = generate(Signal(**LINK, snr_db=15), 30)
    np.savez(tmp_path / "set.npz", X=made.iq[:, 0], y=np.array(LINK["modulations"])[made.labels])
    path = raw(tmp_path, burst("qpsk", 600))

    def study(**said):
        cell = {"recording": path.name, "label": "qpsk", **said}
        stored = {"dataset": "set.npz", "signal": None, "frames": None}
        return write_study(tmp_path, test=[cell], **stored, **QUICK)

    with pytest.raises(BadInput, match="`same_rate`"):
        prepare(study(), out=tmp_path / "refused")
    results = drive(study(same_rate=True))
    assert results.scores["frames"].tolist() == [9]
    done = classify(results.folder, path)
    assert (done.exit_code, done.stdout) == (2, "")
    assert "--same-rate" in done.stderr
    assert json.loads(classify(results.folder, path, "--same-rate").stdout)[0]["frames"] == 9
