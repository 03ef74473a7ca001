"""Every sample of a file is read, and nothing else, or the file is refused."""

import hashlib
import io
import os
import struct
import tarfile
import tempfile

import numpy as np
import pytest
import sigmf
import soundfile

from amccore.sources import SourceError
from amccore.sources.recordings import open_recording
from tests.radio import RATE, write_sigmf

COUNTS = np.random.default_rng(0).integers(-(2**15), 2**15, (50_000, 2)).astype("<i2")
STEREO = COUNTS / 2**15
IQ = (STEREO @ [1, 1j])[:, None]


def samples_in(path):
    recording = open_recording(path)
    return np.concatenate(list(recording.blocks(0, recording.length)))


def encoded(samples, **layout):
    soundfile.write(content := io.BytesIO(), samples, RATE, **layout)
    return content.getvalue()


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)


TAILS = {
    "none": b"",
    "list": chunk(b"LIST", b"INFO" + chunk(b"ISFT", b"a recorder\0")),
    "several": chunk(b"auxi", bytes(range(163))) + chunk(b"id3 ", b"ID3\3" + bytes(40)),
}


@pytest.mark.parametrize("tail", TAILS.values(), ids=TAILS)
@pytest.mark.parametrize("claimed", [0, 4000, 4002, 0xFFFFFFFF])
def test_a_wav_file_is_read_past_a_wrong_length_up_to_its_trailing_chunks(tmp_path, claimed, tail):
    header = encoded(COUNTS[:0], format="WAV")[:40] + struct.pack("<I", claimed)
    (tmp_path / "a.wav").write_bytes(header + COUNTS.tobytes() + tail)
    np.testing.assert_array_equal(samples_in(tmp_path / "a.wav"), STEREO)


@pytest.mark.parametrize(
    "tail",
    [*TAILS.values(), chunk(b"mine", bytes(99)), b"TAG" + bytes(125), TAILS["list"][:-5]],
    ids=[*TAILS, "unknown", "id3v1", "cut short"],
)
def test_what_follows_the_samples_of_a_sound_wav_file_is_left_out(tmp_path, tail):
    (tmp_path / "a.wav").write_bytes(encoded(COUNTS, format="WAV") + tail)
    np.testing.assert_array_equal(samples_in(tmp_path / "a.wav"), STEREO)


@pytest.mark.parametrize(
    ("suffix", "layout", "width"),
    [
        ("wav", {"subtype": "PCM_U8"}, 2),
        ("wav", {"subtype": "PCM_24"}, 6),
        ("wav", {"subtype": "FLOAT"}, 8),
        ("wav", {"endian": "BIG"}, 4),
        ("rf64", {}, 4),
        ("aiff", {}, 4),
        ("aiff", {"endian": "LITTLE"}, 4),
        ("au", {}, 4),
    ],
)
def test_a_stale_length_is_read_past_in_every_container(tmp_path, suffix, layout, width):
    whole, begun = (encoded(x, format=suffix, **layout) for x in (STEREO, STEREO[:1000]))
    (path := tmp_path / f"a.{suffix}").write_bytes(begun + whole[-width * (len(STEREO) - 1000) :])
    expected = soundfile.read(io.BytesIO(whole), dtype="float32")[0]
    np.testing.assert_array_equal(samples_in(path), expected)


@pytest.mark.parametrize(
    ("suffix", "cause"),
    [("au", "several"), ("flac", "2 audio"), ("ogg", "2 audio"), ("mp3", "past the length")],
)
def test_audio_files_joined_end_to_end_are_refused(tmp_path, suffix, cause):
    (path := tmp_path / f"a.{suffix}").write_bytes(one := encoded(STEREO / 2, format=suffix))
    assert len(samples_in(path)) == len(STEREO)
    path.write_bytes(one + one)
    with pytest.raises(SourceError, match=cause):
        open_recording(path)


def test_compressed_samples_past_the_length_are_refused(tmp_path):
    content = encoded(STEREO, format="WAV", subtype="IMA_ADPCM")
    (path := tmp_path / "a.wav").write_bytes(content)
    assert len(samples_in(path)) >= len(STEREO)
    path.write_bytes(content + content[-20_480:])
    with pytest.raises(SourceError, match="past the length"):
        open_recording(path)


def archive_of(path, *metas):
    with tarfile.open(path, "w") as archive:
        for meta in metas:
            for member in (meta, meta.with_suffix(".sigmf-data")):
                if member.exists():
                    archive.add(member, f"{meta.stem}/{member.name}")
    return path


@pytest.mark.parametrize("archived", [False, True])
@pytest.mark.parametrize("header", [6, 44])
def test_a_sigmf_header_is_skipped_without_a_dataset_key(tmp_path, header, archived):
    content = np.frombuffer(b"\x55" * header + COUNTS.tobytes() + b"\1\2", "u1")
    more = {"trailing_bytes": 2, "sha512": hashlib.sha512(content).hexdigest()}
    captures = [{"sample_start": 0, "header_bytes": header}]
    path = write_sigmf(tmp_path / "a", content, "ci16_le", captures=captures, **more)
    path = archive_of(tmp_path / "a.sigmf", path) if archived else path
    np.testing.assert_array_equal(samples_in(path), IQ)


def test_samples_that_do_not_match_their_checksum_are_refused(tmp_path):
    meta = write_sigmf(tmp_path / "a", COUNTS, "ci16_le", sha512="0" * 128)
    for path in (meta, archive_of(tmp_path / "a.sigmf", meta)):
        with pytest.raises(SourceError, match="damaged"):
            open_recording(path)


def test_an_archive_of_several_recordings_is_refused_with_their_names(tmp_path):
    metas = [write_sigmf(tmp_path / name, COUNTS, "ci16_le") for name in ("first", "second")]
    with pytest.raises(SourceError, match=r"2 recordings \(first, second\); unpack it"):
        open_recording(archive_of(tmp_path / "two.sigmf", *metas))


def test_metadata_is_paired_only_with_its_own_samples(tmp_path):
    stray = write_sigmf(tmp_path / "stray", COUNTS[::-1], "ci16_le")
    stray.unlink()
    own = write_sigmf(tmp_path / "own", COUNTS, "ci16_le")
    np.testing.assert_array_equal(samples_in(archive_of(tmp_path / "a.sigmf", stray, own)), IQ)


@pytest.mark.filterwarnings("ignore:core.dataset is defined")
def test_a_data_file_whose_metadata_describes_another_is_refused(tmp_path):
    COUNTS[::-1].tofile(tmp_path / "other.dat")
    meta = write_sigmf(tmp_path / "a", COUNTS, "ci16_le", dataset="other.dat")
    with pytest.raises(SourceError, match=r"describes other\.dat"):
        open_recording(meta.with_suffix(".sigmf-data"))


def test_a_sigmf_file_that_ends_before_a_capture_is_truncated(tmp_path):
    captures = [{"sample_start": 0}, {"sample_start": 60_000}]
    with pytest.raises(SourceError, match=r"truncated.* 60,000"):
        open_recording(write_sigmf(tmp_path / "a", COUNTS, "ci16_le", captures=captures))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.c64", IQ.astype(np.complex64).tobytes()),
        ("a.ci32", (COUNTS.astype("<i4") << 16).tobytes()),
        ("a.sdriq", struct.pack("<IQQIII", RATE, 433, 0, 16, 0, 0) + COUNTS.tobytes()),
        (
            "a.sdriq",
            struct.pack("<IQQIII", RATE, 433, 0, 24, 0, 0) + (COUNTS.astype("<i4") << 8).tobytes(),
        ),
    ],
    ids=["c64", "ci32", "sdriq 16", "sdriq 24"],
)
def test_other_raw_forms_hold_the_same_samples(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content)
    np.testing.assert_array_equal(samples_in(path), IQ)
    if path.suffix == ".sdriq":
        recording = open_recording(path)
        assert (recording.sample_rate, recording.captures[0].frequency) == (RATE, 433)
        for cut, cause in (
            (content[:20], "truncated"),
            (content[:-1], "truncated"),
            (content[8:], "header"),
        ):
            path.write_bytes(cut)
            with pytest.raises(SourceError, match=cause):
                open_recording(path)


@pytest.mark.parametrize("form", ["gz", "xz", "zip"])
def test_a_compressed_archive_is_read_and_leaves_nothing_behind(tmp_path, monkeypatch, form):
    sigmf.fromfile(write_sigmf(tmp_path / "a", COUNTS, "ci16_le")).tofile(
        path := tmp_path / f"b.sigmf.{form}"
    )
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    np.testing.assert_array_equal(samples_in(path), IQ)
    assert os.listdir(tempfile.tempdir) == []
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(SourceError, match=r"truncated|cannot be read"):
        open_recording(path)
    with pytest.raises(SourceError, match="unpack it"):
        open_recording(path.rename(tmp_path / f"c.cf32.{form}"))
