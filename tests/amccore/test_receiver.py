"""The receiver gives back what was sent, in spite of a radio's flaws and a user's rough figures."""

import numpy as np
import pytest
import soundfile
import soxr

from amccore.sources import SourceError
from amccore.sources.conditions import ReceiverSettings, Recorded
from amccore.sources.receiver import annotated_frames, frames_of
from amccore.sources.recordings import open_recording
from tests.radio import (
    CARRIER,
    RATE,
    SYMBOL_RATE,
    TRAINED,
    best_likeness,
    burst,
    data_set,
    likeness,
    on_air,
    raw,
    write_sigmf,
)

TUNING = {"symbol_rate": SYMBOL_RATE, "carrier": CARRIER, "sample_rate": RATE}
SENT = burst("qpsk", 1100)


def frames(path, trained=TRAINED, **changes):
    return frames_of(open_recording(path), ReceiverSettings(**TUNING | changes), trained)[:, 0]


def faster(sent, ratio):
    return soxr.resample(sent.view(np.float32).reshape(-1, 2), ratio, 1) @ [1, 1j]


@pytest.mark.parametrize("error", [-0.02, 0.005, 0.02])
@pytest.mark.parametrize("name", ["bpsk", "qpsk", "oqpsk", "64qam"])
def test_the_symbol_rate_is_refined(tmp_path, name, error):
    sent = burst(name, 1100)
    found = frames(raw(tmp_path, on_air(sent)), symbol_rate=SYMBOL_RATE * (1 + error))
    assert len(found) == 4
    assert min(best_likeness(frame, sent) for frame in found) > 0.99


@pytest.mark.parametrize("name", ["qpsk", "oqpsk", "16qam"])
def test_each_short_burst_amid_noise_gets_its_own_symbol_rate(tmp_path, name):
    one, other = burst(name, 400), burst(name, 400, seed=1)
    air = on_air(9000, faster(one, 1.02), 9000, faster(other, 0.985), 9000, noise=0.04)
    first, second = frames(raw(tmp_path, air))
    assert min(best_likeness(first, one), best_likeness(second, other)) > 0.97


def test_the_symbol_rate_is_refined_where_all_frames_are_kept(tmp_path):
    notes = [{"sample_start": 0, "label": "qpsk"}]
    path = write_sigmf(tmp_path / "a", on_air(SENT, 6000), annotations=notes)
    settings = ReceiverSettings(**TUNING | {"symbol_rate": 1.02 * SYMBOL_RATE, "keep_all": True})
    for found in (
        frames_of(open_recording(path), settings, TRAINED),
        annotated_frames(open_recording(path), settings, TRAINED)["qpsk"],
    ):
        assert len(found) == 7100 // 256
        assert best_likeness(found[3, 0], SENT) > 0.99


def test_the_symbol_rate_is_refined_for_a_model_of_one_sample_a_symbol(tmp_path):
    narrow = TRAINED.model_copy(update={"samples_per_symbol": 1})
    path = raw(tmp_path, on_air(SENT))
    right, rough = (frames(path, narrow, symbol_rate=SYMBOL_RATE * k) for k in (1, 1.02))
    assert likeness(right[1], SENT[512:1024:2]) > 0.9
    assert likeness(rough[1], right[1]) > 0.99


@pytest.mark.parametrize("seed", range(8))
def test_the_given_rate_stands_without_a_symbol_clock(tmp_path, seed):
    """A random walk of the phase passes for a signal, and has no clock."""
    sent = np.exp(2j * np.pi * np.random.default_rng(seed).random(8192).cumsum() / 4)
    sent *= np.exp(-0.25j * np.pi * np.arange(len(sent)))
    found = frames(raw(tmp_path, sent), carrier=0, sample_rate=2 * SYMBOL_RATE)
    assert len(found) == 16
    assert likeness(found[-1], sent[-512:]) > 0.99


def test_a_symbol_rate_beyond_the_search_is_refused_with_the_true_one(tmp_path):
    with pytest.raises(SourceError, match=r"symbol clock of (4799|4800)"):
        frames(raw(tmp_path, on_air(SENT)), symbol_rate=4500)


def test_a_synchronised_recording_is_not_corrected(tmp_path):
    sent = faster(SENT, 1.01)
    found = frames(raw(tmp_path, on_air(sent)), synchronised=True)
    assert likeness(found[3], sent[1536:2048]) > 0.99


@pytest.mark.parametrize("offset", [0.1, 2j])
@pytest.mark.parametrize("carrier", [0, 1000, -2500])
def test_dc_is_removed_at_0_hz_of_the_recording(tmp_path, carrier, offset):
    found = frames(raw(tmp_path, on_air(SENT, carrier=carrier) + offset), carrier=carrier)
    assert len(found) == 4
    assert min(map(likeness, found[1:], SENT[512:2048].reshape(3, -1))) > 0.99


def test_dc_that_changes_with_the_gain_is_removed(tmp_path):
    air = on_air(3000, SENT, 3000, carrier=0, noise=0.005) + 0.01
    air[30_000:41_000] += 0.1
    found = frames(raw(tmp_path, air), carrier=0)
    assert len(found) in (3, 4)
    assert min(best_likeness(frame, SENT) for frame in found) > 0.99


def test_the_carrier_of_a_data_sets_class_is_no_dc_offset(tmp_path):
    def carrier_power(iq, classes, **said):
        trained = data_set(*classes, samples=512)
        found = frames(raw(tmp_path, iq), trained, samples_per_symbol=2, keep_all=True, **said)
        return np.mean(np.abs(found.mean(1)) ** 2)

    ook = (burst("bpsk", 1100) + 1) / np.sqrt(2)
    centred, aside = on_air(ook, carrier=0), on_air(ook, carrier=1500) + 0.3
    half = pytest.approx(0.5, abs=0.05)
    assert carrier_power(centred, ["ook", "bpsk"], carrier=0) == half
    assert carrier_power(aside, ["ook", "bpsk"], carrier=1500) == half
    assert carrier_power(centred, ["qpsk", "bpsk"], carrier=0) < 0.02
    assert carrier_power(centred, ["qpsk", "bpsk"], carrier=0, dc="keep") == half
    assert carrier_power(centred, ["ook", "bpsk"], carrier=0, dc="remove") < 0.02


def idle(kind, samples):
    """A receiver without a signal: a DC offset, faint noise, and some interference."""
    rng, times = np.random.default_rng(1), np.arange(samples) / RATE
    interference = {
        "hum": 3 * np.cos(2 * np.pi * 150 * times),
        "buzz": sum(2 * np.cos(2 * np.pi * 100 * n * times) for n in range(1, 5)),
        "noise in I": 4 * rng.normal(size=samples),
    }
    return 0.005 + 1e-4 * (interference[kind] + rng.normal(size=(samples, 2)) @ [1, 1j])


@pytest.mark.parametrize("kind", ["hum", "buzz", "noise in I"])
def test_an_idle_receiver_does_not_outvote_a_burst(tmp_path, kind):
    air = on_air(1300, sent := burst("8psk", 1400), 1300, carrier=0, noise=0)
    found = frames(raw(tmp_path, air + idle(kind, len(air))), carrier=0)
    assert len(found) == 5
    assert min(best_likeness(frame, sent) for frame in found) > 0.99


@pytest.mark.parametrize("kind", ["hum", "buzz"])
def test_hum_alone_is_no_signal(tmp_path, kind):
    with pytest.raises(SourceError, match="no frame that stands out"):
        frames(raw(tmp_path, idle(kind, 40_000)), carrier=0)


def test_a_repeating_preamble_is_no_hum(tmp_path):
    flags = np.repeat(np.tile([1.0] * 7 + [-1] + [-1.0] * 7 + [1], 70), 2)
    assert len(frames(raw(tmp_path, on_air(flags)))) == 4


def test_a_data_sets_model_needs_the_rate_or_the_word_that_it_agrees(tmp_path):
    recording, trained = open_recording(raw(tmp_path, SENT)), data_set("a", "b")
    for said in ({}, {"samples_per_symbol": 2}):
        with pytest.raises(SourceError, match=r"give its `symbol_rate`.* or `same_rate`"):
            frames_of(recording, ReceiverSettings(**said), trained)
    with pytest.raises(SourceError, match="give only one"):
        frames_of(recording, ReceiverSettings(same_rate=True, **TUNING), trained)
    assert (
        likeness(frames_of(recording, ReceiverSettings(same_rate=True), trained)[1], SENT[128:256])
        > 0.999
    )


def test_a_given_sample_rate_overrides_the_files(tmp_path):
    soundfile.write(tmp_path / "a.wav", on_air(SENT).real, 44_100)
    wrong = [write_sigmf(tmp_path / str(rate), on_air(SENT), sample_rate=rate) for rate in (0, 1e6)]
    for path in (tmp_path / "a.wav", *wrong):
        assert likeness(frames(path)[3], SENT[1536:2048]) > 0.98


def test_a_recording_that_was_stored_without_a_receiver_version_has_the_first():
    stored = {"sha256": "", "modulations": ["bpsk"], "frame_shape": [1, 8], "sizes": [0, 0, 1]}
    recorded = Recorded(**stored, tuning={"symbol_rate": 1200}, label="bpsk")
    assert recorded.receiver_version == 1
    assert recorded.model_dump(exclude_defaults=True)["tuning"] == {"symbol_rate": 1200}
