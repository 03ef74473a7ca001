from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from search_spaces.domains import DomainError, Fixed, Grid, Range, Values, parse


@pytest.mark.parametrize(
    ("written", "domain"),
    [
        ([1, 2], Fixed([1, 2])),
        ({"value": 3}, Fixed(3)),
        ({"grid": ["a", "b"]}, Grid(("a", "b"))),
        ({"grid": {"min": -1, "max": 1, "step": 1}}, Grid((-1, 0, 1))),
        ({"values": [2, 4]}, Values((2, 4))),
        ({"min": 1e-4, "max": 1, "log": True}, Range(1e-4, 1, None, True)),
    ],
)
def test_each_form(written, domain):
    assert parse(written) == domain


@pytest.mark.parametrize(
    "written",
    [
        {},
        {"grid": []},
        {"grid": [1, 1.0]},
        {"grid": {"min": 0, "max": 1}},
        {"grid": [1], "values": [1]},
        {"min": 1},
        {"min": 2, "max": 1},
        {"min": "a", "max": 1},
        {"min": 0, "max": 1, "log": True},
        {"min": 0, "max": 1, "step": 0.3},
        {"min": 0, "max": 1, "step": 1e-9},
        {"min": 0, "max": float("inf")},
    ],
)
def test_what_is_unclear_is_refused(written):
    with pytest.raises(DomainError):
        parse(written)


@given(st.integers(-200, 200), st.integers(1, 30), st.integers(0, 40))
def test_steps_include_both_bounds_and_are_round(first, step, count):
    points = Range(first / 10, (first + count * step) / 10, step / 10).points()
    assert points == tuple((first + n * step) / 10 for n in range(count + 1))
    assert all(a < b for a, b in pairwise(points))
