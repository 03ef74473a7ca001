import os
import pickle
import struct
import tracemalloc

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from amccore.sources import SourceError, hdf5_files
from amccore.sources.datasets import Dataset
from amccore.sources.layout import Layout
from study.worker.user_data import dataset_at
from tests.datasets import CLASSES, COMPONENTS, EACH, IQ, NAMES, NUMBERS, SNRS, TEXTS, npz, split

FIELDS = ("iq", "label", "snr")
GROUPS = {(str(TEXTS[n]), int(SNRS[n])): COMPONENTS[n : n + EACH] for n in range(0, 60, EACH)}


def python_2_pickle(groups):
    """As cPickle wrote RadioML 2016: protocol 0, with the samples in a byte string."""
    text = "(dp1\n"
    for (name, snr), frames in groups.items():
        shape = "".join(f"I{n}\n" for n in frames.shape)
        text += (
            f"(S'{name}'\nI{snr}\ntcnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\n"
            f"tR(I1\n({shape}tcnumpy\ndtype\n(S'f4'\nI0\nI1\ntR(I3\nS'<'\nNNNI-1\nI-1\nI0\ntbI00\n"
            f"S{repr(frames.tobytes())[1:]}\ntbs"
        )
    return (text + ".").encode()


def hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def matlab_73(path, struct=""):
    """Axes reversed, complex numbers as pairs, and a cell array of strings by reference."""
    pairs = np.empty(IQ.T.shape, [("real", "f8"), ("imag", "f8")])
    pairs["real"], pairs["imag"] = IQ.T.real, IQ.T.imag
    with h5py.File(path, "w", userblock_size=512) as file:
        file[f"{struct}iq"], file[f"{struct}snr"] = pairs, SNRS[None].astype(float)
        for name in NAMES:
            file[f"#refs#/{name}"] = np.array([[ord(letter)] for letter in name], np.uint16)
            file[f"#refs#/{name}"].attrs["MATLAB_class"] = np.bytes_("char")
        cells = file.create_dataset(f"{struct}labels", (1, 60), h5py.ref_dtype)
        cells[0] = [file[f"#refs#/{name}"].ref for name in TEXTS]
        cells.attrs["MATLAB_class"] = np.bytes_("cell")


def matlab_73_struct_array(path):
    """Each field holds a reference for each frame."""
    matlab_73(path, "set/")
    with h5py.File(path, "a") as file:
        for field, entries in (("iq", file["set/iq"][()].T), ("snr", SNRS.astype(float))):
            del file[f"set/{field}"]
            references = file.create_dataset(f"set/{field}", (60, 1), h5py.ref_dtype)
            for n, entry in enumerate(entries):
                file[f"#refs#/{field}{n}"] = np.reshape(entry, (-1, 1))
                references[n, 0] = file[f"#refs#/{field}{n}"].ref


def torchsig(path, signals=1):
    """As its HDF5Writer: the clean signals lie among the frames, and generators hold the names."""
    members = {f"metadata/{9000 + n}/class_name": name for n, name in enumerate(NAMES)}
    for n in range(60):
        frame, signal = 2 * n, 2 * n + 1
        members |= {
            f"index/{n}": str(frame),
            f"data/{frame}": IQ[n],
            f"data/{signal}": IQ[n, :9],
            f"component_signals/{frame}": [str(signal)] * signals,
            f"metadata/{frame}/sample_rate": 1e6,
            f"metadata/{signal}/snr_db": float(SNRS[n]),
            f"metadata/{signal}/snr_db_max": 50,
            f"metadata/{signal}/parent_metadata_id": str(9000 + NUMBERS[n]),
        }
    hdf5(path, **members)


def pickled(content):
    return lambda path: path.write_bytes(pickle.dumps(content))


def dumps(protocol, change=lambda frames: frames):
    groups = {(np.str_(name), np.int64(snr)): change(x) for (name, snr), x in GROUPS.items()}
    return lambda path: path.write_bytes(pickle.dumps(groups, protocol))


WRITERS = {
    "2016.pkl": lambda p: p.write_bytes(python_2_pickle(GROUPS)),
    "2016b.dat": lambda p: p.write_bytes(python_2_pickle(dict(reversed(GROUPS.items())))),
    **{f"22-{n}.pkl": dumps(n) for n in (0, 2, 4, 5)},
    "fortran.pkl": dumps(4, np.asfortranarray),
    "big-endian.pkl": dumps(4, lambda x: x.astype(">f8")),
    "turned.pkl": dumps(5, lambda x: x.transpose(0, 2, 1).copy().transpose(0, 2, 1)),
    "first.npz": lambda p: np.savez(p, X=COMPONENTS, y=TEXTS, snr=SNRS, notes={"by": "me"}),
    "last.npz": lambda p: np.savez(
        p, x=COMPONENTS.swapaxes(1, 2), Y=TEXTS.astype("S"), Z=SNRS[:, None]
    ),
    "keras.npz": lambda p: np.savez(
        p, data=COMPONENTS[..., None], labels=np.eye(3)[NUMBERS], snrs=SNRS, classes=NAMES
    ),
    "complex é.npz": lambda p: np.savez_compressed(
        p, iq=IQ[::-1].astype(complex), labels=NUMBERS[::-1], snr_db=SNRS[::-1], classes=NAMES
    ),
    "own.h5": lambda p: hdf5(
        p, X=COMPONENTS.swapaxes(1, 2), Y=np.eye(3)[NUMBERS], Z=SNRS, classes=NAMES
    ),
    "rows.mat": lambda p: savemat(p, {"X": IQ, "Y": TEXTS, "Z": SNRS}),
    "columns.mat": lambda p: savemat(p, {"X": IQ.T, "Y": TEXTS.astype(object), "Z": SNRS}),
    "one-hot.mat": lambda p: savemat(
        p, {"X": COMPONENTS, "Y": np.eye(3)[NUMBERS], "Z": SNRS, "classes": NAMES}
    ),
    "from-one.mat": lambda p: savemat(
        p, {"X": COMPONENTS.T, "Y": NUMBERS + 1.0, "Z": SNRS, "classes": np.array(NAMES, object)}
    ),
    "version-7.3.mat": matlab_73,
    "struct-7.3.mat": lambda p: matlab_73(p, "set/"),
    "struct-array-7.3.mat": matlab_73_struct_array,
    "struct.mat": lambda p: savemat(p, {"set": {"iq": IQ, "label": TEXTS, "snr": SNRS}, "fs": 1}),
    "nested.mat": lambda p: savemat(p, {"a": {"iq": IQ, "about": {"label": TEXTS, "snr": SNRS}}}),
    "struct-array.mat": lambda p: savemat(
        p, {"set": np.array([*zip(IQ, TEXTS, SNRS, strict=True)], [(n, "O") for n in FIELDS])}
    ),
    "cells.mat": lambda p: savemat(
        p, {"X": np.fromiter(COMPONENTS, object), "Y": TEXTS, "Z": SNRS}
    ),
    "pandas.npz": lambda p: np.savez(p, X=IQ, y=pd.Series(TEXTS), snr=SNRS.astype(object)),
    "bytes.pkl": pickled({(name.encode(), snr): x for (name, snr), x in GROUPS.items()}),
    "lists.pkl": pickled(
        {b"X": list(IQ), b"y": TEXTS.tolist(), b"snr": SNRS.tolist(), b"by": None}
    ),
    "one-hot.pkl": pickled(
        {"X": IQ, "y": np.eye(3, dtype=bool)[NUMBERS].tolist(), "snr": list(SNRS), "classes": NAMES}
    ),
    "dictionary.npy": lambda p: np.save(p, {"X": IQ, "y": TEXTS.astype(object), "snr": SNRS}),
    "groups.h5": lambda p: hdf5(
        p,
        **{f"data/{n}": x for n, x in enumerate(IQ)},
        **{f"metadata/{n}/class_name": str(x) for n, x in enumerate(TEXTS)},
        **{f"metadata/{n}/snr_db": x for n, x in enumerate(SNRS)},
    ),
    "group-and-arrays.h5": lambda p: hdf5(
        p, **{f"data/{n}": x for n, x in enumerate(IQ)}, y=TEXTS.astype("S"), snr=SNRS
    ),
    "torchsig.h5": torchsig,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_and_layout_gives_the_same_frames_in_the_same_splits(tmp_path, name):
    WRITERS[name](tmp_path / name)
    dataset, plain = Dataset(tmp_path / name), npz(tmp_path)
    assert (sorted(dataset.classes), dataset.frame_shape) == (sorted(CLASSES), (1, 16))
    for number, label in enumerate(CLASSES):
        rows = split(plain).rows(label, 4.0, "val")
        assert (set(NUMBERS[rows]), set(SNRS[rows])) == ({number}, {4})
        found = dataset.read(split(dataset).rows(label, 4.0, "val"))
        np.testing.assert_array_equal(found, IQ[rows, None])


def test_the_hand_written_pickle_is_one_that_numpy_reads():
    content = python_2_pickle(GROUPS)
    np.testing.assert_array_equal(
        pickle.loads(content, encoding="latin1")["BPSK", 4], COMPONENTS[30:40]
    )


@pytest.mark.parametrize("components_last", [False, True])
@pytest.mark.parametrize("rx", [3, 4])
def test_several_antennas(tmp_path, rx, components_last):
    components = np.random.default_rng(1).normal(size=(60, rx, 2, 16)).astype(np.float32)
    dataset = npz(tmp_path, X=components.swapaxes(2, 3) if components_last else components)
    np.testing.assert_array_equal(
        dataset.read(slice(None)), components[:, :, 0] + 1j * components[:, :, 1]
    )


def test_radioml_2018_has_its_true_class_order_and_is_read_in_flat_memory(tmp_path):
    peaks = []
    for each in (25, 250):
        frames = np.random.default_rng(0).random((24 * each, 1024, 2), np.float32)
        labels = np.eye(24, dtype=int).repeat(each, 0)
        hdf5(path := tmp_path / f"{each}.hdf5", X=frames, Y=labels, Z=np.zeros((24 * each, 1), int))
        tracemalloc.start()
        dataset = Dataset(path)
        rows = split(dataset).rows("32psk", 0.0, "test")[:4]
        found = dataset.read(rows)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert set(rows // each) == {7}
        np.testing.assert_array_equal(found[:, 0].imag, frames[rows, :, 1])
    assert [dataset.classes[n] for n in (0, 3, 21, 23)] == ["ook", "bpsk", "fm", "oqpsk"]
    assert peaks[1] < 2 * peaks[0] < frames.nbytes


@pytest.mark.parametrize(("samples", "snr"), [(128, 0), (1024, 5)])
def test_another_file_of_24_classes_is_not_given_radiomls_names(tmp_path, samples, snr):
    frames = np.random.default_rng(0).random((48, samples, 2))
    hdf5(tmp_path / "a.h5", X=frames, Y=np.eye(24).repeat(2, 0), Z=np.full((48, 1), snr))
    assert Dataset(tmp_path / "a.h5").classes == tuple(map(str, range(24)))


def test_the_wrong_order_of_radiomls_class_list_is_refused(tmp_path):
    listed = "32PSK 16APSK 32QAM FM GMSK 32APSK OQPSK 8ASK BPSK 8PSK AM-SSB-SC 4ASK 16PSK 64APSK "
    listed += "128QAM 128APSK AM-DSB-SC AM-SSB-WC 64QAM QPSK 256QAM AM-DSB-WC OOK 16QAM"
    with pytest.raises(SourceError, match="known to be wrong; the true one is ook, 4ask"):
        npz(tmp_path, y=np.arange(60) % 24, classes=listed.split())


def test_two_spellings_are_one_class(tmp_path):
    labels = np.where(np.arange(60) % 2, TEXTS, np.array(["am_dsb", " bpsk", "16-qam"])[NUMBERS])
    assert npz(tmp_path, y=labels).classes == tuple(sorted(CLASSES))


def test_two_one_hot_classes_from_matlab(tmp_path):
    savemat(tmp_path / "a.mat", {"X": COMPONENTS.swapaxes(1, 2), "Y": np.eye(2)[NUMBERS % 2]})
    assert Dataset(tmp_path / "a.mat").labels.tolist() == (NUMBERS % 2).tolist()


class Attack:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_pickle_runs_nothing(tmp_path):
    attack = Attack(str(tmp_path / "made"))
    for content in (attack, np.array([attack]), np.zeros(1, "f4, O")):
        (tmp_path / "data.pkl").write_bytes(pickle.dumps({("BPSK", 0): content}))
        with pytest.raises(SourceError, match=r"only numpy arrays|only numbers"):
            Dataset(tmp_path / "data.pkl")
    with pytest.raises(SourceError, match="only numpy arrays"):
        npz(tmp_path, y=np.array([attack] * 60))
    np.save(tmp_path / "data.npy", np.array([attack]))
    with pytest.raises(SourceError, match="only numpy arrays"):
        Dataset(tmp_path / "data.npy")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("name", ["2016.pkl", "22-4.pkl", "first.npz", "own.h5", "rows.mat"])
def test_a_truncated_file_is_named_so(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-700])
    with pytest.raises(SourceError, match="truncated"):
        Dataset(path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"X": np.where(np.arange(60)[:, None, None] == 7, np.nan, COMPONENTS)}, "NaN.* frame 7"),
        ({"X": COMPONENTS[:, 0]}, "no axis of 2"),
        ({"X": COMPONENTS[1:]}, "60 labels for frames of shape"),
        ({"X": None, "stuff": COMPONENTS}, r"no array of frames.*stuff"),
        ({"iq": IQ}, "either may be the frames"),
        ({"y": np.where(np.arange(60) == 9, None, TEXTS)}, "in y no value at entry 9"),
        ({"y": np.array([*TEXTS[1:], np.nan], object)}, "no value at entry 59"),
        ({"y": np.array([*TEXTS[1:].tolist(), 3], object)}, "type int and str"),
        ({"X": np.stack([COMPONENTS, COMPONENTS], 1)}, "either axis of 2"),
        ({"y": np.array(["4ASK", "4PAM", "FM"])[NUMBERS]}, "one class or two"),
        ({"y": NUMBERS, "mods": TEXTS}, "each class's name once"),
        ({"y": np.eye(3)[NUMBERS], "classes": ["noise", *NAMES]}, "each class's name once"),
        ({"y": NUMBERS[:0], "classes": NAMES}, "has no frames"),
        ({"y": NUMBERS / 2}, "neither names"),
        ({"y": NUMBERS * 2, "classes": NAMES}, "only 3 class names"),
        ({"y": np.ones((60, 3))}, "not one-hot"),
        ({"y": NUMBERS * 0}, "1 classes"),
        ({"snr": None, "snr_values": SNRS}, "call it snr"),
        ({"snr": SNRS[1:]}, "SNR of each"),
        ({"snr": SNRS * np.nan}, "not finite"),
    ],
)
def test_what_is_broken_is_named(tmp_path, changes, cause):
    with pytest.raises(SourceError, match=cause):
        split(npz(tmp_path, **changes))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"X": np.tile(IQ[:, :15], 4), "Y": NUMBERS}, "rows or columns"),
        ({"X": IQ, "Y": NUMBERS + 1, "classes": [*NAMES, "FM", "OOK"]}, "from 0 or from 1"),
    ],
)
def test_what_matlab_leaves_open_is_not_guessed(tmp_path, arrays, cause):
    savemat(tmp_path / "data.mat", arrays)
    with pytest.raises(SourceError, match=cause):
        Dataset(tmp_path / "data.mat")


def matlab_object(name, kind):
    """An element of class mxOPAQUE, as MATLAB writes a categorical into a file of version 7."""

    def element(code, content):
        return struct.pack("<II", code, len(content)) + content + bytes(-len(content) % 8)

    def flags(code):
        return element(6, struct.pack("<II", code, 0))

    shape, handle = struct.pack("<ii", 6, 1), struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1)
    numbers = element(14, flags(13) + element(5, shape) + element(1, b"") + element(6, handle))
    texts = b"".join(element(1, text) for text in (name, b"MCOS", kind))
    return element(14, flags(17) + texts + numbers)


def categorical_7(path):
    savemat(path, {"frames": IQ})
    objects = matlab_object(b"labels", b"categorical") + matlab_object(b"note", b"string")
    path.write_bytes(path.read_bytes() + objects)


def categorical_73(path):
    hdf5(path, frames=COMPONENTS, labels=np.array([[0xDD000000, 2, 1, 1, 1, 1]], "u4"))
    with h5py.File(path, "a") as file:
        file["labels"].attrs.update(MATLAB_class=np.bytes_("categorical"), MATLAB_object_decode=3)


def numbered(frames, labels):
    members = {f"data/{n}": x for n, x in frames} | {f"metadata/{n}/label": x for n, x in labels}
    return lambda path: hdf5(path, **members)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.mat", categorical_7, r"labels as a MATLAB categorical.*cellstr\(labels\)"),
        ("a.mat", categorical_73, r"labels as a MATLAB categorical.*cellstr\(labels\)"),
        ("a.mat", lambda p: p.write_text("# Created by Octave 8\n"), "Octave's text.*save -v7"),
        ("a.pkl", pickled({"X": IQ, "y": pd.Series(TEXTS)}), r"pandas.*to_numpy\(\)"),
        ("a.npy", lambda p: np.save(p, IQ), r"dataset: \{frames: X.npy, labels: Y.npy\}"),
        ("a.h5", lambda p: torchsig(p, signals=2), "2 signals in the frame data/0"),
        (
            "a.h5",
            numbered(enumerate(IQ), enumerate(NUMBERS, 1)),
            "numbers the members.*differently",
        ),
        (
            "a.h5",
            numbered(enumerate([*IQ[1:], IQ[0, 1:]]), enumerate(NUMBERS)),
            r"\(15,\) in /data/59",
        ),
        (
            "a.h5",
            lambda p: hdf5(p, **{"a/X": IQ, "b/X": IQ, "y": NUMBERS}),
            "a/X and b/X, and either",
        ),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_true_cause(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(SourceError, match=cause):
        split(Dataset(tmp_path / name))


def test_arrays_in_a_group_do_not_join_those_that_a_file_has_at_its_top(tmp_path):
    hdf5(tmp_path / "a.h5", X=IQ, y=NUMBERS, **{"old/X": IQ, "old/y": NUMBERS, "old/snr": SNRS})
    dataset = Dataset(tmp_path / "a.h5")
    assert (dataset.origins, dataset.levels) == ({"frames": ["a.h5:X"], "labels": ["a.h5:y"]}, None)


def test_torchsigs_labels_are_read_frame_by_frame_only_once(tmp_path, monkeypatch):
    torchsig(path := tmp_path / "data.h5")
    layout = Layout.of_file(str(path))
    dataset_at(layout, "a" * 64)
    read, keys = hdf5_files._values, []
    dataset_at.cache_clear()
    monkeypatch.setattr(hdf5_files, "_values", lambda *at: keys.append(at[1]) or read(*at))
    again = dataset_at(layout, "a" * 64)
    assert len(keys) < 20
    assert [again.classes[n] for n in again.labels] == [CLASSES[n] for n in NUMBERS]
    assert again.levels.tolist() == SNRS.tolist()
    assert np.array_equal(again.read(slice(None))[:, 0], IQ)
