"""Running a study with a mirror: first taking over what it holds, and at the end catching it up."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from warnings import warn

from study.driver.running import Prepared
from study.errors import Stopped
from study.mirror.handle import Mirror
from study.storage.folder import Folder
from study.views.follower import StaleView


@contextmanager
def mirrored(
    prepared: Prepared, uri: str | PathLike[str] | None
) -> Iterator[tuple[Prepared, Mirror | None]]:
    """Yields the study with the mirror's work. Raises Stopped if the mirror lags at the end."""
    if uri is None:
        yield prepared, None
        return
    with closing(Mirror(uri, folder := Folder(prepared.folder))) as mirror:
        with folder.claimed():
            mirror.restore()
        try:
            yield prepared.refreshed(), mirror
        except BaseException:
            if problem := mirror.catch_up():
                warn(problem, StaleView, 1)
            raise
        if problem := mirror.catch_up():
            raise Stopped(problem)
