"""Retunes, gaps and annotations: each frame is one stretch of one signal, under its own label."""

import numpy as np
import pytest

from amccore.sources import SourceError
from amccore.sources.conditions import ReceiverSettings
from amccore.sources.receiver import annotated_frames, frames_of
from amccore.sources.recordings import open_recording
from tests.radio import CARRIER, SYMBOL_RATE, TRAINED, burst, likeness, on_air, write_sigmf

FIRST, SECOND = burst("qpsk", 700), burst("qpsk", 700, seed=1)
EXPECTED = [sent[n : n + 512] for sent in (FIRST, SECOND) for n in (0, 512)]
RETUNE = [{"sample_start": 0, "frequency": 1e8}, {"sample_start": 7000, "frequency": 1e8 + 15_000}]
RETUNED = np.concatenate([on_air(FIRST), on_air(SECOND, carrier=CARRIER - 15_000)])
IN_PLACE = np.concatenate([on_air(FIRST), on_air(SECOND)])


def whole(path, **said):
    return frames_of(
        open_recording(path), ReceiverSettings(symbol_rate=SYMBOL_RATE, **said), TRAINED
    )


def annotated(path, **said):
    return annotated_frames(
        open_recording(path), ReceiverSettings(symbol_rate=SYMBOL_RATE, **said), TRAINED
    )


def note(label, start, count, carrier=None):
    band = {"freq_lower_edge": -3000, "freq_upper_edge": 3000} if carrier else {}
    edges = {key: carrier + hertz for key, hertz in band.items()}
    return {"label": label, "sample_start": start, "sample_count": count, **edges}


def assert_sent(frames, expected):
    assert len(frames) == len(expected)
    assert min(map(likeness, frames[:, 0], expected)) > 0.98


def test_a_retune_needs_the_carrier_as_a_radio_frequency(tmp_path):
    path = write_sigmf(tmp_path / "a", RETUNED, captures=RETUNE)
    for carrier in (CARRIER, None):
        with pytest.raises(SourceError, match=r"retunes .* 100,015,000 Hz"):
            whole(path, carrier=carrier)
    assert_sent(whole(path, carrier=1e8 + CARRIER), EXPECTED)


def test_a_capture_that_was_tuned_away_from_the_signal_gives_no_frames(tmp_path):
    away = [RETUNE[0], {"sample_start": 7000, "frequency": 2e8}]
    path = write_sigmf(tmp_path / "a", IN_PLACE, captures=away)
    assert_sent(whole(path, carrier=1e8 + CARRIER), EXPECTED[:2])
    with pytest.raises(SourceError, match="cannot hold"):
        whole(path, carrier=3e8)


def test_a_signal_may_follow_the_retunes(tmp_path):
    path = write_sigmf(tmp_path / "a", IN_PLACE, captures=RETUNE)
    assert_sent(whole(path, carrier=CARRIER, follow_retunes=True), EXPECTED)


@pytest.mark.parametrize(
    ("second", "is_gap"),
    [
        ({"global_index": 9000}, True),
        ({"datetime": "2024-01-01T00:00:05Z"}, True),
        ({"datetime": "2024-01-01T00:00:00.145833333Z", "global_index": 7000}, False),
    ],
)
def test_no_frame_spans_lost_samples(tmp_path, second, is_gap):
    first = {"sample_start": 0, "datetime": "2024-01-01T00:00:00Z"}
    path = write_sigmf(tmp_path / "a", IN_PLACE, captures=[first, {"sample_start": 7000, **second}])
    found = whole(path, carrier=CARRIER, keep_all=True)
    assert len(found) == (4 if is_gap else 5)
    assert (likeness(found[2, 0], EXPECTED[2]) > 0.98) == is_gap


def test_an_annotation_that_spans_a_retune_has_its_carrier_in_each_capture(tmp_path):
    notes = [note("qpsk", 0, 14_000, 1e8 + CARRIER)]
    path = write_sigmf(tmp_path / "a", RETUNED, annotations=notes, captures=RETUNE)
    assert_sent(annotated(path)["qpsk"], EXPECTED)
    write_sigmf(path, RETUNED, annotations=[note("qpsk", 0, 14_000)], captures=RETUNE)
    with pytest.raises(SourceError, match="retunes"):
        annotated(path)


def test_overlapping_annotations_count_no_sample_twice(tmp_path):
    notes = [note("qpsk", 0, 6000), note("QPSK", 0, 3000), note("qpsk", 2000, 5000)]
    path = write_sigmf(tmp_path / "a", on_air(FIRST), annotations=notes)
    assert_sent(annotated(path, carrier=CARRIER)["qpsk"], EXPECTED[:2])


def test_one_signal_under_two_labels_is_refused(tmp_path):
    notes = [note("qpsk", 0, 7000, 1e8 + CARRIER), note("bpsk", 3000, 4000, 1e8 + CARRIER + 500)]
    with pytest.raises(SourceError, match="'qpsk' and 'bpsk' of the same signal at sample 3,000"):
        annotated(write_sigmf(tmp_path / "a", on_air(FIRST), annotations=notes))


@pytest.mark.parametrize("middle", [1e8, 0], ids=["radio frequencies", "baseband"])
def test_signals_side_by_side_keep_their_own_labels(tmp_path, middle):
    bpsk = burst("bpsk", 700)
    notes = [note("qpsk", 0, 7000, middle + CARRIER), note("bpsk", 0, 7000, middle - CARRIER)]
    air = on_air(FIRST) + on_air(bpsk, noise=0, carrier=-CARRIER)
    found = annotated(path := write_sigmf(tmp_path / "a", air, annotations=notes))
    assert_sent(found["qpsk"], EXPECTED[:2])
    assert_sent(found["bpsk"], [bpsk[:512], bpsk[512:1024]])
    with pytest.raises(SourceError, match=r"'bpsk' .* does not hold the carrier"):
        annotated(path, carrier=CARRIER)


def test_a_class_whose_annotations_are_all_too_short_does_not_vanish(tmp_path):
    notes = [note("qpsk", 0, 6000), note("bpsk", 6000, 1000)]
    with pytest.raises(SourceError, match="as long as one frame for bpsk"):
        annotated(write_sigmf(tmp_path / "a", on_air(FIRST), annotations=notes), carrier=CARRIER)
