import shutil

import pytest

from tests.support import drive, write_study


@pytest.fixture(scope="session")
def _finished(tmp_path_factory):
    path = write_study(tmp_path_factory.mktemp("finished"))
    drive(path)
    return path.parent


@pytest.fixture
def finished(_finished, tmp_path):
    """The file of a finished study, in a copy of its directory."""
    return shutil.copytree(_finished, tmp_path / "a copy [β]'s") / "study.yaml"
