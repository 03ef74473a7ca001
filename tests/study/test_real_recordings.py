"""Public recordings, which are not part of the project. AMCSTUDY_RECORDINGS names their folder."""

import os
from pathlib import Path

import numpy as np
import pytest

from amccore.sources.conditions import ReceiverSettings
from amccore.sources.receiver import frames_of
from amccore.sources.recordings import open_recording
from study import load_classifier
from tests.support import drive

FOLDER = Path(os.environ.get("AMCSTUDY_RECORDINGS", "/absent"))
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="needs the recordings")

# Each is in the folder of its class, with its symbol rate and carrier.
ON_THE_AIR = {
    "bpsk/by02.wav": (9600, 12293),
    "bpsk/duchifat_3.wav": (9600, 12199),
    "bpsk/fmn1.wav": (9600, 12346),
    "bpsk/picsat_9k6.wav": (9600, 12193),
    "bpsk/zhou_enlai.wav": (9600, 13559),
    "bpsk/itasat1.wav": (1200, 1605),
    "bpsk/kr01.wav": (1200, 1482),
    "bpsk/picsat.wav": (1200, 1471),
    "oqpsk/10.5k_sample.ogg": (5250, 5757),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    small = ["frames={train: 1500, val: 50, test: 1}", "parameters.lr=0.01", "parameters.width=1"]
    out = tmp_path_factory.mktemp("air")
    return load_classifier(drive("over-the-air", *small, "seeds=1", out=out).folder)


@pytest.mark.parametrize("rate_error", [0, 0.02, -0.02])
def test_a_model_of_simulated_signals_names_the_real_ones(model, rate_error):
    for name, (rate, carrier) in ON_THE_AIR.items():
        tuning = ReceiverSettings(symbol_rate=rate * (1 + rate_error), carrier=carrier)
        frames = frames_of(open_recording(FOLDER / name), tuning, model.signal)
        assert np.mean(model.predict(frames) == name.partition("/")[0]) > 0.7, name


def test_sigmf_files_of_others_are_read():
    logo = open_recording(FOLDER / "sigmf" / "sigmf_logo.sigmf-meta")
    assert (next(logo.blocks(0, 3)) * 2**15).tolist() == [[-1, 0], [2, 0], [-2, 0]]
    beacon = open_recording(FOLDER / "sigmf" / "V16-beacon-NB-IoT-uplink.sigmf-data")
    assert (beacon.length, beacon.sample_rate) == (512_000, 640_000)
