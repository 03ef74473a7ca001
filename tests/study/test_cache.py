import hashlib
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from study import BadInput
from study.driver.running import driving, prepare
from study.plugins.components import resolve
from study.system.caching import made_once
from study.worker import data, generated
from study.worker.cache import Cache
from study.worker.user_data import sha256_of
from tests.support import write_study


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AMCSTUDY_CACHE", str(tmp_path))
    monkeypatch.setenv("AMCSTUDY_CACHE_GB", "25e-6")
    return Cache()


def fetch(cache, key, made, rows=10):
    def pieces():
        made.append(key)
        yield from np.split(np.full((rows, 1000), int(key, 16), np.uint8), 2)

    array = cache.array(key, rows, 1000, pieces)
    assert array.shape == (rows, 1000)
    assert (array == int(key, 16)).all()
    return array


def test_an_array_is_made_once_for_all_who_ask_at_once(cache):
    made = []
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: fetch(Cache(), "a", made), range(8)))
    assert made == ["a"]


def test_the_least_recently_used_goes_and_stays_readable_to_its_holder(cache):
    made = []
    held = [fetch(cache, key, made) for key in "abacab"]
    assert made == list("abcb")
    assert (held[1] == 11).all()
    assert sum(path.stat().st_size for path in cache.path.iterdir()) <= cache.limit


def test_what_does_not_fit_or_cannot_be_written_is_made_in_memory(cache):
    made = []
    fetch(cache, "a", made, rows=100)
    assert not list(cache.path.glob("*.npy"))
    cache.path.write_text("a file is in the way")
    fetch(cache, "b", made)
    assert made == ["a", "b"]


DAMAGES = {
    "zeroed": lambda raw: raw[:128] + bytes(len(raw) - 128),
    "all zeros": lambda raw: bytes(len(raw)),
    "cut short": lambda raw: raw[: len(raw) // 2],
    "empty": lambda raw: b"",
    "one bit": lambda raw: raw[:140] + bytes([raw[140] ^ 1]) + raw[141:],
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_array_or_hash_is_made_again(cache, tmp_path, damage):
    (file := tmp_path / "data").write_bytes(b"frames")
    fetch(cache, "a", made := [])
    sha256_of(file)
    for path in cache.path.glob("*.npy"):
        path.write_bytes(DAMAGES[damage](path.read_bytes()))
    for _ in range(2):
        fetch(cache, "a", made)
        assert sha256_of(file) == hashlib.sha256(b"frames").hexdigest()
    assert made == ["a", "a"]


@pytest.mark.parametrize("written", ["10GB", "10 gb", " 10 "])
def test_the_limit_may_have_its_unit(monkeypatch, written):
    monkeypatch.setenv("AMCSTUDY_CACHE_GB", written)
    assert Cache().limit == 1e10


@pytest.mark.parametrize("written", ["lots", "-1", "nan", "1,5"])
def test_a_limit_that_is_no_size_is_refused_at_planning(tmp_path, monkeypatch, written):
    monkeypatch.setenv("AMCSTUDY_CACHE_GB", written)
    with pytest.raises(BadInput, match="AMCSTUDY_CACHE_GB must be a number"):
        prepare(write_study(tmp_path), out=tmp_path)


@pytest.fixture
def job(tmp_path):
    with driving(prepare(write_study(tmp_path), out=tmp_path)) as campaign:
        return campaign.next_job()


def test_batches_hold_the_same_frames_as_the_whole(job, monkeypatch):
    monkeypatch.setattr(generated, "_BATCH_BYTES", 50 * 3 * 512)
    source = data.Data(job, resolve(job.model)).source(job.signal)
    whole, batches = source.examples("test", 120), list(source.test_batches(120))
    assert len(batches) == 3
    labels = np.concatenate([batch.labels for batch in batches])
    inputs = np.concatenate([batch.inputs for batch in batches])[labels.argsort(kind="stable")]
    np.testing.assert_array_equal(inputs, whole.inputs)


def test_evaluation_memory_is_flat(job, monkeypatch):
    """On the path that large test sets take, which is past the cache."""
    monkeypatch.setenv("AMCSTUDY_CACHE_GB", "0")
    monkeypatch.setattr(generated, "_BATCH_BYTES", 1e6)
    source = data.Data(job, resolve(job.model)).source(job.signal)

    def peak(frames):
        tracemalloc.start()
        assert sum(len(batch.labels) for batch in source.test_batches(frames)) == 3 * frames
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(20_000) < 1.2 * peak(2000)


@pytest.mark.parametrize("spoil", [lambda raw: b"", lambda raw: raw[:-9], lambda raw: raw[::-1]])
def test_a_librarys_file_is_made_once_and_again_if_damaged(tmp_path, monkeypatch, spoil):
    monkeypatch.setenv("AMCSTUDY_CACHE", str(tmp_path))
    make = iter([b"first", b"second"]).__next__
    assert [made_once("file", "numpy", make) for _ in range(2)] == [b"first"] * 2
    (path,) = tmp_path.glob(f"*/numpy-{np.__version__}-*")
    path.write_bytes(spoil(path.read_bytes()))
    assert made_once("file", "numpy", make) == b"second"
