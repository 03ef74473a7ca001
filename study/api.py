"""The functions that a program calls."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from study.inference.loaded import LoadedClassifier
    from study.tables.results import Results

from study.system.deadline import deadline_after
from study.system.ray_jobs import ray_address
from study.system.stopping import stoppable

# The imports are inside the functions because importing any module of the package runs this file,
# and most commands must start without torch.


def run(
    study: str | PathLike[str],
    *,
    out: str | PathLike[str] = "results",
    address: str | None = None,
    overrides: Sequence[str] = (),
    size: str | None = None,
    retry_failed: bool = False,
    budget: str | None = None,
    mirror: str | PathLike[str] | None = None,
) -> "Results":
    """Run, resume or extend a study file or preset in `out/<name>`, as `amcstudy run` does."""
    from study.driver.crew import Crew

    address, deadline = ray_address(address), deadline_after(budget)
    with stoppable(), Crew(address) as crew:
        from study.driver.mirroring import mirrored
        from study.driver.running import execute, prepare

        prepared = prepare(study, out=out, address=address, overrides=overrides, size=size)
        with mirrored(prepared, mirror) as (current, _):
            execute(current, crew, retry_failed=retry_failed, deadline=deadline)
    return load(prepared.folder)


def load(folder: str | PathLike[str]) -> "Results":
    """The tables of a study folder."""
    from study.tables.results import Results

    return Results(folder)


def load_classifier(folder: str | PathLike[str], run: str | None = None) -> "LoadedClassifier":
    """A final run by its id; or, of a method or the only arm, the seed that validated best."""
    from study.inference.loaded import LoadedClassifier

    return LoadedClassifier(folder, run)
