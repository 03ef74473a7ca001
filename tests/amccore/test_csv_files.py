"""Frames and labels in CSV files, as people and their programs save them."""

import numpy as np
import pandas as pd
import pytest

from amccore.sources import SourceError
from amccore.sources.datasets import Dataset
from amccore.sources.layout import Layout, Location, Part

IQ = (np.random.default_rng(0).integers(-99, 99, (6, 4, 2)) / 8).view(complex)[..., 0]
NAMES, SNRS = ["qpsk", "bpsk", "fm"] * 2, [-2, -2, -2, 4.5, 4.5, 4.5]
FRAMES = "".join(",".join(f"{x.real}{x.imag:+}i" for x in row) + "\n" for row in IQ)
TAGS = "idx,mode,snr\n" + "".join(f"{n},{NAMES[n]},{SNRS[n]}\n" for n in range(6))
COLUMN = "\n".join(NAMES)
HABITS = {
    "clean": lambda text: text,
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "blank lines": lambda text: "\n" + text + "\n \n",
    "empty cells": lambda text: text.replace("\n", ",\n") + ",,\n",
    "spaces": lambda text: text.replace(",", ", "),
    "quotes": lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
}


def opened(directory, frames=FRAMES, tags=TAGS, column="mode"):
    for name, content in (("x.csv", frames), ("y.csv", tags)):
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    labels = Location(file=str(directory / "y.csv"), name=column)
    part = Part(frames=Location(file=str(directory / "x.csv")), labels=labels)
    dataset = Dataset(Layout(parts=(part,)))
    return dataset, np.concatenate(list(dataset.pieces()))[:, 0]


def names_of(dataset):
    return [dataset.classes[n] for n in dataset.labels]


@pytest.mark.parametrize("habit", HABITS)
def test_how_a_file_is_saved_does_not_matter(tmp_path, habit):
    dataset, iq = opened(tmp_path, HABITS[habit](FRAMES), HABITS[habit](TAGS))
    assert (names_of(dataset), dataset.levels.tolist()) == (NAMES, SNRS)
    np.testing.assert_array_equal(iq, IQ)


@pytest.mark.parametrize(
    "frames",
    [
        "s1,s2,s3,s4\n" + FRAMES,
        FRAMES.replace("i", "j"),
        FRAMES.upper(),
        FRAMES.replace("+", " + "),
        pd.DataFrame(IQ).to_csv(index=False),
    ],
)
def test_frames_as_other_programs_write_them(tmp_path, frames):
    dataset, iq = opened(tmp_path, frames)
    np.testing.assert_array_equal(iq, IQ)
    np.testing.assert_array_equal(dataset.read(np.array([4, 1]))[:, 0], IQ[[4, 1]])


@pytest.mark.parametrize(
    ("tags", "column"),
    [
        (COLUMN, None),
        ("Label\n" + COLUMN, None),
        ("# label\n" + COLUMN, None),
        ("kind\n" + COLUMN, "kind"),
        (",".join(NAMES), None),
        (TAGS.partition("\n")[2], "#2"),
        (TAGS, "#2"),
        (pd.Series(NAMES).to_csv(), "0"),
    ],
)
def test_labels_with_a_header_or_none(tmp_path, tags, column):
    assert names_of(opened(tmp_path, tags=tags, column=column)[0]) == NAMES


def test_numbers_are_classes_in_their_numeric_order(tmp_path):
    dataset, _ = opened(tmp_path, tags="1.0e+01\n2\n10\n" * 2, column=None)
    assert (dataset.classes, dataset.labels.tolist()) == (("2", "10"), [1, 0, 1] * 2)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"frames": FRAMES.replace(",", ";")}, "semicolons"),
        ({"frames": FRAMES.encode("utf-16")}, "UTF-8"),
        ({"frames": "\n"}, "is empty"),
        ({"frames": pd.DataFrame(IQ).to_csv()}, "column 1, which may be an index"),
        ({"frames": pd.DataFrame(IQ.real).to_csv(index=False)}, "no complex numbers in line 2"),
        ({"frames": FRAMES.rpartition(",")[0]}, "3 samples in line 6, and 4 in line 1"),
        ({"frames": FRAMES.rpartition(",")[0] + ",x"}, "line 6 that is no sample.*column 4"),
        ({"tags": TAGS.replace(",", "\t")}, "tabs"),
        ({"tags": TAGS.replace("fm", "é").encode("cp1252")}, "UTF-8"),
        ({"tags": "My tags\n" + TAGS}, "not one table"),
        ({"tags": TAGS.replace("fm", "")}, "no value in column mode for frame 2"),
        ({"tags": TAGS.replace("fm", "#REF!")}, "no value in column mode for frame 2"),
        ({"tags": TAGS.replace("4.5", "4.5 dB")}, "SNR of each.*'4.5 dB'"),
        ({"tags": TAGS.replace("idx", "mode")}, "two columns called mode"),
        ({"tags": TAGS.replace("snr", "SNR (dB)")}, r"snr_db: y.csv:SNR \(dB\)"),
        ({"column": "mood"}, "no column mood.*idx, mode, snr"),
        ({"column": None}, r"dataset: \{frames: x.csv, labels: y.csv:NAME\}"),
        ({"tags": "kind\n" + COLUMN, "column": None}, "7 labels.*write labels: y.csv:kind"),
        ({"tags": "\n".join(NAMES[:4]), "column": None}, r"4 labels for frames of shape \(6, 4\)"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, changes, cause):
    with pytest.raises(SourceError, match=cause):
        opened(tmp_path, **changes)
