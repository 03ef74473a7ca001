"""What a second core gives."""

from collections.abc import Iterator

from benchmarks.measuring import Figure
from benchmarks.overhead import wall_seconds


def measure() -> Iterator[Figure]:
    two, one = wall_seconds(0, 1), wall_seconds(0)
    detail = {"one_s": one, "two_s": two}
    yield Figure("Two cores, over one", one / two, "x", at_least=1.8, detail=detail)
