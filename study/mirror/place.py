"""Where a mirror lies: a folder, or a prefix in S3. Every failure to reach it is an OSError."""

import os
import re
from contextlib import suppress
from pathlib import Path

from pyarrow import fs

from study.system import files


class Place:
    """Files are named by their paths within it."""

    def __init__(self, uri: str) -> None:
        """For S3 this may ask for the bucket's region. Credentials are found as by AWS's own tools."""
        if uri.startswith("s3://"):
            # Many servers other than Amazon's refuse its SDK's checksums, and records have their own.
            os.environ.setdefault("AWS_REQUEST_CHECKSUM_CALCULATION", "WHEN_REQUIRED")
            # With this option a small file takes one request, and not three.
            self._system, self._root = fs.FileSystem.from_uri(f"{uri}?allow_delayed_open=true")
        else:
            self._system, self._root = fs.LocalFileSystem(), uri

    def names(self, under: str) -> set[str]:
        selector = fs.FileSelector(f"{self._root}/{under}", allow_not_found=True, recursive=True)
        paths = (each.path for each in self._system.get_file_info(selector) if each.is_file)
        found = (path.removeprefix(f"{self._root}/") for path in paths)
        return {name for name in found if not Path(name).match(files.LEFTOVERS)}

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""
        with suppress(FileNotFoundError), self._open(name) as file:
            content: bytes = file.read()
            return content
        return None

    def _open(self, name: str) -> "fs.NativeFile":
        return self._system.open_input_stream(f"{self._root}/{name}", compression=None)

    def write(self, name: str, content: bytes) -> None:
        """The file appears whole, which S3 sees to by itself."""
        path = f"{self._root}/{name}"
        if isinstance(self._system, fs.LocalFileSystem):
            files.write(Path(path), content)
            return
        with self._system.open_output_stream(path, compression=None) as file:
            file.write(content)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._system.delete_file(f"{self._root}/{name}")


def cause_of(error: OSError) -> str:
    """Only the code of an S3 error, since a server's own words may quote a credential.

    >>> cause_of(OSError("When reading 'a': AWS Error ACCESS_DENIED during GetObject: key AKIA1"))
    'access denied'
    >>> cause_of(OSError("AWS Error UNKNOWN (HTTP status 503) during PutObject: token=1"))
    'unknown (http status 503)'
    """
    if code := re.search(r"AWS Error (\w+(?: \(HTTP status \d+\))?)", str(error)):
        return code[1].replace("_", " ").lower()
    return error.strerror or str(error)
