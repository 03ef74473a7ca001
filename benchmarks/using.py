"""What users do with data sets and finished studies, small and at ten times the size.

Each figure is the time at the larger size; its detail has the time at the smaller.
"""

import pickle
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import h5py
import numpy as np
import soundfile
from scipy.io import savemat

import study
from amccore import generate
from amccore.sources.layout import Layout, Location, Part
from benchmarks.measuring import AMCSTUDY, Figure, command, scratch, seconds, study_file
from study.storage.plan import digest
from study.worker.user_data import dataset_at, sha256_of, splits_of
from tests.radio import CARRIER, RATE, SYMBOL_RATE, burst, on_air
from tests.support import drive
from tests.synthetic import fill

SCALES = (1, 10)
_NAMES = np.array(["bpsk", "qpsk", "8psk", "16qam"])
_SIGNAL = {
    "modulations": _NAMES.tolist(),
    "symbols": 128,
    "samples_per_symbol": 2,
    "pulse": "rrc",
    "phase_deg": {"min": -180, "max": 180},
    "snr_db": 10,
}
_STUDY = {
    "signal": _SIGNAL,
    "frames": {"train": 100, "val": 50, "test": 50},
    "test": {"snr_db": {"grid": [0, 5, 10, 15, 20]}},
    "parameters": {"model": "dilnet", "epochs": 2, "width": 0.25},
    "seeds": 1,
}
_LOAD = "import study, sys; study.load(sys.argv[1]).scores"


def measure() -> Iterator[Figure]:
    with scratch() as directory:
        yield from _data_sets(directory)
        yield from _trained(directory)
        yield from _finished(directory)


def _at_both(work: str, items: str, count: int, timed: Callable[[int], float]) -> Figure:
    """`timed` gives the seconds for a number of items."""
    small, large = (timed(count * scale) for scale in SCALES)
    return Figure(f"{work}, {count * SCALES[1]:,} {items}", large, "s", detail={"a_tenth": small})


def _trained(directory: Path) -> Iterator[Figure]:
    folder = drive(study_file(directory, _STUDY)).folder

    def classify(symbols: int) -> float:
        soundfile.write(path := directory / "air.wav", on_air(burst("qpsk", symbols)).real, RATE)
        tuning = ("--symbol-rate", str(SYMBOL_RATE), "--carrier", str(CARRIER))
        return command(AMCSTUDY, "classify", folder, path, *tuning)

    def stress(frames: int) -> float:
        ranges = ("--range", "beta=0.5:8", "--range", "cfo=0:0.05", "--trials", "10")
        return command(AMCSTUDY, "stress", folder, *ranges, "--frames", str(frames))

    def predict(frames: int) -> float:
        model = study.load_classifier(folder)
        return seconds(partial(model.predict, generate(model.signal, frames // len(_NAMES)).iq))

    yield _at_both("classify", "symbols", 50_000, classify)
    yield _at_both("stress", "frames a class", 50, stress)
    yield _at_both("predict", "frames", 4000, predict)
    yield Figure("export", command(AMCSTUDY, "export", folder, "--to", directory / "a.onnx"), "s")


def _finished(directory: Path) -> Iterator[Figure]:
    """Studies with made-up results, whose views have yet to be written."""
    folders = {}
    for runs in (100 * scale for scale in SCALES):
        path = study_file(directory, {**_STUDY, "name": f"runs-{runs}", "seeds": runs})
        folders[runs] = fill(path, directory, lambda job, signal: 0.8)
        study.load(folders[runs])
    calls: dict[str, Callable[[Path], float]] = {
        "ui, which writes mlflow.db, until its first page": _first_page,
        "study.load and its scores, in a new process": partial(
            command, sys.executable, "-c", _LOAD
        ),
    }
    for work, call in calls.items():
        yield _at_both(work, "runs", 100, lambda runs, call=call: call(folders[runs]))


def _first_page(folder: Path) -> float:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [AMCSTUDY, "ui", folder, "--port", str(port)]

    def wait() -> None:
        next(line for line in server.stdout if b"Ctrl-C" in line)
        build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/").close()

    with subprocess.Popen(words, stdout=subprocess.PIPE) as server:
        try:
            return seconds(wait)
        finally:
            server.terminate()


def _data_sets(directory: Path) -> Iterator[Figure]:
    """Planning opens a data set first. Each worker then opens it again, and reads it every epoch."""
    for name, write in _LAYOUTS.items():
        detail = {}
        for frames in (1000 * scale for scale in SCALES):
            rng = np.random.default_rng(frames)
            iq = rng.normal(size=(frames, 256)).astype(np.float32).view(np.complex64)
            numbers = np.arange(frames)
            path = directory / f"{frames}-{name}"
            layout = write(path, iq, _NAMES[numbers % 4], numbers // 4 % 5)
            first, again = (seconds(partial(_open_and_read, layout)) for _ in range(2))
            detail = detail or {"a_tenth": first, "a_tenth_again": again}
        work = f"Opening, splitting and reading {name}, {frames:,} frames"
        yield Figure(work, first, "s", detail={"again": again, **detail})


def _open_and_read(layout: Layout) -> None:
    dataset_at.cache_clear()
    splits_of.cache_clear()
    sha256 = digest([sha256_of(Path(file)) for file in layout.files], 64)
    splits_of(layout, sha256, (0.6, 0.2, 0.2), 0)
    dataset = dataset_at(layout, sha256)
    rows = np.random.default_rng(0).permutation(len(dataset.labels))
    for batch in np.array_split(rows, len(rows) // 64):
        dataset.read(batch)


def _components(iq: np.ndarray) -> np.ndarray:
    return np.stack([iq.real, iq.imag], 1)


def _pickle(path: Path, iq: np.ndarray, labels: np.ndarray, snrs: np.ndarray) -> Layout:
    keys = {(str(name), int(snr)) for name, snr in zip(labels, snrs, strict=True)}
    groups = {key: _components(iq[(labels == key[0]) & (snrs == key[1])]) for key in sorted(keys)}
    path.write_bytes(pickle.dumps(groups))
    return Layout.of_file(str(path))


def _npz(path: Path, iq: np.ndarray, labels: np.ndarray, snrs: np.ndarray) -> Layout:
    np.savez(path, X=iq, y=labels, snr=snrs)
    return Layout.of_file(str(path))


def _matlab(path: Path, iq: np.ndarray, labels: np.ndarray, snrs: np.ndarray) -> Layout:
    savemat(path, {"X": iq, "y": labels.astype(object), "snr": snrs})
    return Layout.of_file(str(path))


def _hdf5(path: Path, iq: np.ndarray, labels: np.ndarray, snrs: np.ndarray) -> Layout:
    with h5py.File(path, "w") as file:
        file.update(X=_components(iq), Y=labels.astype("S"), Z=snrs)
    return Layout.of_file(str(path))


def _torchsig(path: Path, iq: np.ndarray, labels: np.ndarray, snrs: np.ndarray) -> Layout:
    with h5py.File(path, "w") as file:
        for number, name in enumerate(_NAMES.tolist(), 2 * len(iq)):
            file[f"metadata/{number}/class_name"] = name
        for n, frame in enumerate(iq):
            generator = 2 * len(iq) + _NAMES.tolist().index(labels[n])
            file[f"index/{n}"], file[f"data/{2 * n}"] = str(2 * n), frame
            file[f"component_signals/{2 * n}"] = [str(2 * n + 1)]
            file[f"metadata/{2 * n}/sample_rate"] = 1e6
            file[f"metadata/{2 * n + 1}/snr_db"] = float(snrs[n])
            file[f"metadata/{2 * n + 1}/parent_metadata_id"] = str(generator)
    return Layout.of_file(str(path))


def _beside_a_table(path: Path, iq: np.ndarray, labels: np.ndarray, snrs: np.ndarray) -> Layout:
    if path.suffix == ".npy":
        np.save(path, iq)
    else:
        np.savetxt(path, iq, "%.5f%+.5fj" + ",%.5f%+.5fj" * (iq.shape[1] - 1))
    table = path.with_name(f"{path.name}-tags.csv")
    np.savetxt(table, np.column_stack([labels, snrs]), "%s", ",", header="label,snr", comments="")
    files = {"frames": Location(file=str(path)), "labels": Location(file=str(table), name="label")}
    return Layout(parts=(Part(**files),))


_LAYOUTS = {
    "radioml.pkl": _pickle,
    "arrays.npz": _npz,
    "frames.npy": _beside_a_table,
    "arrays.mat": _matlab,
    "arrays.h5": _hdf5,
    "torchsig.h5": _torchsig,
    "frames.csv": _beside_a_table,
}
