"""The previous release, as a baseline. It runs on the libraries that are installed here."""

import compileall
import io
import os
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

COMMIT = "813433d"
_REPOSITORY = Path(__file__).parent.parent


@contextmanager
def released() -> Iterator[None]:
    """Within this, `amcstudy` and any Python that is started import the release's packages."""
    archive = subprocess.check_output(["git", "archive", COMMIT], cwd=_REPOSITORY)
    with tempfile.TemporaryDirectory() as path, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(path, filter="data")
        compileall.compile_dir(path, quiet=2)
        # Ray's workers look first in the working folder, which may be this checkout.
        with patch.dict(os.environ, PYTHONPATH=path), chdir(path):
            yield
