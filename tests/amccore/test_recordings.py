import numpy as np
import pytest
import sigmf
import soundfile
from scipy.signal import lfilter

from amccore.sources import SourceError, captures
from amccore.sources.conditions import ReceiverSettings
from amccore.sources.receiver import annotated_frames, frames_of
from amccore.sources.recordings import open_recording
from tests.radio import (
    CARRIER,
    RATE,
    SYMBOL_RATE,
    TRAINED,
    burst,
    data_set,
    likeness,
    on_air,
    raw,
    write_sigmf,
)

TUNING = {"symbol_rate": SYMBOL_RATE, "carrier": CARRIER, "sample_rate": RATE}
SENT = burst("qpsk", 1100)
AIR = on_air(SENT, noise=0)


def frames(path, trained=TRAINED, **changes):
    settings = ReceiverSettings(**TUNING | changes)
    return frames_of(open_recording(path, settings.sample_type), settings, trained)


def test_every_sample_type_gives_the_same_values(tmp_path):
    counts = np.random.default_rng(0).integers(-128, 128, (500, 2))
    typed = {
        "cf32": (counts / 128).astype("<f4"),
        "ci16": (counts * 256).astype("<i2"),
        "ci8": counts.astype("i1"),
        "cu8": (counts + 128).astype("u1"),
    }
    found = []
    for name, values in typed.items():
        values.tofile(tmp_path / f"a.{name}")
        values.tofile(tmp_path / "a.bin")
        meta = write_sigmf(tmp_path / name, values, name + "_le" * (values.itemsize > 1))
        for path in (tmp_path / f"a.{name}", tmp_path / "a.bin", meta):
            found.append(next(open_recording(path, name).blocks(0, 500)))
    big = write_sigmf(tmp_path / "big", typed["ci16"].astype(">i2"), "ci16_be")
    big.write_bytes(b"\xef\xbb\xbf" + big.read_bytes() + b"\r\n")
    sigmf.fromfile(meta).tofile(tmp_path / "packed.sigmf")
    for path in (big, big.with_suffix(".sigmf-data"), tmp_path / "packed.sigmf"):
        found.append(next(open_recording(path).blocks(0, 500)))
    np.testing.assert_array_equal(found, [(counts @ [1, 1j])[:, None] / 128] * len(found))


@pytest.mark.parametrize(
    ("name", "samples", "changes"),
    [
        ("mono é.WAV", AIR.real, {}),
        ("lossless.flac", AIR.real, {}),
        ("twice.wav", np.c_[AIR.real, AIR.real], {}),
        ("right.wav", np.c_[0 * AIR.real, AIR.real], {"channels": "1"}),
        ("pair.wav", np.c_[AIR.real, AIR.imag], {"channels": "iq"}),
        ("air.cf32", AIR, {}),
        ("air.npy", AIR.astype(complex), {}),
        ("below.cf32", AIR * np.exp(-4j * np.pi * CARRIER / RATE * np.arange(len(AIR))), {}),
    ],
)
def test_the_receiver_gives_back_the_frames_that_were_sent(
    tmp_path, monkeypatch, name, samples, changes
):
    monkeypatch.setattr(captures, "_SAMPLES_AT_ONCE", 3001)
    if name.endswith(".npy"):
        np.save(tmp_path / name, samples)
    elif np.iscomplexobj(samples):
        samples.astype(np.complex64).tofile(tmp_path / name)
    else:
        soundfile.write(tmp_path / name, samples, RATE)
    found = frames(tmp_path / name, carrier=CARRIER * (-1) ** ("below" in name), **changes)
    assert found.shape == (4, 1, 512)
    np.testing.assert_allclose(np.mean(np.abs(found) ** 2, axis=2), 1, rtol=1e-5)
    assert min(map(likeness, found.reshape(4, -1), SENT[:2048].reshape(4, -1))) > 0.999


def test_the_mirror_image_of_real_samples_stays_out_of_a_wide_model(tmp_path):
    soundfile.write(tmp_path / "air.wav", AIR.real, RATE)
    wide = TRAINED.model_copy(update={"samples_per_symbol": 10})
    expected = AIR * np.exp(-2j * np.pi * CARRIER / RATE * np.arange(len(AIR)))
    assert likeness(frames(tmp_path / "air.wav", wide)[1, 0], expected[2560:5120]) > 0.999


@pytest.mark.parametrize("name", ["bpsk", "4ask", "oqpsk", "8psk", "64qam", "gfsk"])
def test_only_the_bursts_are_framed(tmp_path, name):
    strong, weak = burst(name, 1200), 0.3 * burst(name, 1200, seed=1)
    air = on_air(3000, strong, 700, weak, 5000)
    air[:9000] = 0
    air[15_000] = 5
    found = frames(raw(tmp_path, air))[:, 0]
    assert len(found) == 8
    for frame, sent in zip(found, [strong] * 4 + [weak] * 4, strict=True):
        lag = np.abs(np.correlate(sent, frame)).argmax()
        assert likeness(frame, sent[lag : lag + 512]) > 0.9


def test_a_burst_that_gain_control_has_levelled_is_found(tmp_path):
    air = on_air(4096, burst("qpsk", 2048), 4096)
    air[:40_960] *= 18
    air[-40_960:] *= 18
    assert 6 <= len(frames(raw(tmp_path, air))) <= 8


NOISE, TONE = on_air(100_000), on_air(np.ones(200_000), noise=0)


@pytest.mark.parametrize(
    "air",
    [NOISE, lfilter([1], [1, -0.7j], NOISE), NOISE * 0, NOISE + TONE, NOISE + TONE / 20],
    ids=["white", "coloured", "silence", "a bare carrier", "a weak one"],
)
def test_no_modulation_gives_no_frames(tmp_path, air):
    with pytest.raises(SourceError, match="no frame that stands out"):
        frames(raw(tmp_path, air), carrier=CARRIER - 30)
    assert len(frames(raw(tmp_path, air), keep_all=True)) == 100_000 // 256


@pytest.mark.parametrize("per_symbol", [None, 2])
def test_a_model_of_a_data_set_gets_the_samples_as_they_are_without_the_noise(tmp_path, per_symbol):
    trained = data_set("a", "b")
    path = raw(tmp_path, np.concatenate([SENT[:2048], NOISE[:8000]]))
    found = frames_of(
        open_recording(path),
        ReceiverSettings(samples_per_symbol=per_symbol, same_rate=True),
        trained,
    )
    assert len(found) in (15, 16)
    assert likeness(found[1, 0], SENT[128:256]) > 0.99999


def test_annotations_give_labels_places_and_carriers(tmp_path):
    bpsk, edges = burst("bpsk", 600), {"freq_lower_edge": 1e8 + 8e3, "freq_upper_edge": 1e8 + 14e3}
    notes = [
        {"sample_start": 100_000, "sample_count": 11_000, "label": "4PSK", **edges},
        {"sample_start": 111_000, "sample_count": 3000, "comment": "a pause"},
        {"sample_start": 114_000, "label": "BPSK", **edges},
    ]
    path = write_sigmf(tmp_path / "a", on_air(SENT, 300, bpsk), annotations=notes, offset=100_000)
    found = annotated_frames(
        open_recording(path), ReceiverSettings(symbol_rate=SYMBOL_RATE), TRAINED
    )
    assert {name: len(each) for name, each in found.items()} == {"bpsk": 2, "qpsk": 4}
    assert likeness(found["bpsk"][0, 0], bpsk[:512]) > 0.99
    assert likeness(found["qpsk"][3, 0], SENT[1536:2048]) > 0.99
    other = TRAINED.model_copy(update={"modulations": ("qpsk", "8psk")})
    with pytest.raises(SourceError, match="'BPSK', which is not among the trained classes"):
        annotated_frames(open_recording(path), ReceiverSettings(symbol_rate=SYMBOL_RATE), other)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg", "a.aiff", "a.cf32", "a.sigmf-data"])
def test_a_truncated_recording_is_named_so(tmp_path, name):
    path = tmp_path / name
    if name == "a.sigmf-data":
        write_sigmf(path, AIR, annotations=[{"sample_start": 0, "sample_count": len(AIR)}])
    elif name == "a.cf32":
        AIR.tofile(path)
    else:
        soundfile.write(path, np.tile(AIR.real, 4), RATE)
    assert len(frames(path)) >= 4
    path.write_bytes(path.read_bytes()[: -803 if name == "a.cf32" else -800])
    with pytest.raises(SourceError, match="truncated"):
        frames(path)


@pytest.mark.parametrize(
    ("iq", "changes", "cause"),
    [
        (AIR, {"sample_rate": None}, "sample rate"),
        (AIR, {"symbol_rate": None}, "symbol rate"),
        (AIR, {"carrier": 435e6}, "counts from the middle"),
        (AIR, {"sample_rate": 48}, "in Hz"),
        (AIR, {"channels": "1"}, "has no channels 1"),
        (AIR, {"sample_type": "cf128"}, "sample type is not known"),
        (AIR[:1000], {}, "one frame takes 512"),
        (AIR[:0], {}, "is empty"),
        (np.where(np.arange(len(AIR)) == 1234, np.nan, AIR), {}, "NaN.* sample 1,234"),
    ],
)
def test_what_is_missing_or_broken_is_named(tmp_path, iq, changes, cause):
    with pytest.raises(SourceError, match=cause):
        frames(raw(tmp_path, iq), **changes)


def test_what_audio_and_sigmf_leave_open_is_not_guessed(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.c_[AIR.real, AIR.imag], RATE)
    meta = write_sigmf(tmp_path / "a", AIR, sample_rate=None)
    for path, changes, cause in [
        (tmp_path / "a.wav", {}, "or iq if they are I and Q"),
        (tmp_path / "a.wav", {"channels": "0", "carrier": None}, "on a carrier"),
        (meta, {"sample_rate": None}, "does not hold its sample rate"),
    ]:
        with pytest.raises(SourceError, match=cause):
            frames(path, **changes)
    meta.with_suffix(".sigmf-data").unlink()
    with pytest.raises(SourceError, match=r"a\.sigmf-data is missing"):
        frames(meta)


def test_a_recording_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "long.cu8").open("wb") as file:
        file.truncate(2**30)
    with pytest.raises(SourceError, match="the limit is"):
        frames(tmp_path / "long.cu8")
