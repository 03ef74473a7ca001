"""A node's own copies of data files. `make test-cluster` sends some between real hosts."""

import pytest

from amccore.sources.recordings import files_of
from study.worker.holdings import DataFile, held
from study.worker.user_data import sha256_of


class Driver:
    """Its files are gone from their paths, as they are on another node."""

    def __init__(self):
        self.contents, self.sent = {}, []

    def offers(self, path):
        file = DataFile.at(sha256_of(*files_of(path)), path)
        for part in file.sizes:
            self.contents[part] = part.read_bytes()
            part.unlink()
        return file

    def pieces(self, path, size):
        self.sent.append(path.name)
        return [self.contents[path][:3], self.contents[path][3:size]]


@pytest.fixture
def driver(tmp_path, monkeypatch):
    monkeypatch.setenv("AMCSTUDY_CACHE", str(tmp_path / "cache"))
    return Driver()


def written(path, content=b"the frames"):
    path.write_bytes(content)
    return path


def test_a_file_comes_once_whatever_its_name(tmp_path, driver):
    first = driver.offers(written(tmp_path / "é [1].npz"))
    renamed = driver.offers(written(tmp_path / "b.npz"))
    paths = {held(each, driver.pieces) for each in (first, first, renamed)}
    assert [path.read_bytes() for path in paths] == [b"the frames"]
    assert driver.sent == ["é [1].npz"]


def test_a_shared_file_is_used_where_it_lies_but_never_another_at_its_path(tmp_path, driver):
    file = driver.offers(written(tmp_path / "a.npz"))
    written(file.path)
    assert (held(file, driver.pieces), driver.sent) == (file.path, [])
    written(file.path, b"other data")
    assert held(file, driver.pieces).read_bytes() == b"the frames"


def test_a_damaged_copy_comes_again(tmp_path, driver):
    file = driver.offers(written(tmp_path / "a.npz"))
    written(held(file, driver.pieces), b"the fr4mes")
    assert held(file, driver.pieces).read_bytes() == b"the frames"


def test_a_file_that_has_changed_since_planning_is_refused(tmp_path, driver):
    file = driver.offers(written(tmp_path / "a.npz"))
    driver.contents[file.path] = b"other data"
    with pytest.raises(OSError, match="changed since the study was planned"):
        held(file, driver.pieces)


def test_both_files_of_a_recording_come(tmp_path, driver):
    (tmp_path / "a.sigmf-data").write_bytes(bytes(80))
    written(tmp_path / "a.sigmf-meta", b'{"global": {}}')
    path = held(driver.offers(tmp_path / "a.sigmf-data"), driver.pieces)
    assert [each.stat().st_size for each in files_of(path)] == [14, 80]
