import psutil
import pytest

from dashboards.rendering import rendering
from study.errors import Stopped


def bars(width):
    return {"data": {"values": [{"x": 1}]}, "mark": "bar", "width": width, "padding": 0}


def renderers():
    return [
        each for each in psutil.Process().children() if "dashboards.rendering" in each.cmdline()
    ]


def test_each_figure_gets_its_own_images_and_a_bad_one_harms_no_other():
    with rendering() as renderer:
        bad = renderer.submit({"mark": "no such mark"})
        asked = [renderer.submit(bars(width)) for width in range(100, 200, 10)]
        with pytest.raises(ValueError, match="Vega-Lite"):
            bad.result()
        widths = [int.from_bytes(each.result()["png"][16:20]) for each in asked]
        assert [width - widths[0] for width in widths] == list(range(0, 200, 20))
    assert not renderers()


def test_a_renderer_that_dies_stops_the_report():
    with rendering() as renderer:
        (process,) = renderers()
        process.kill()
        with pytest.raises(Stopped, match="died"):
            renderer.submit(bars(100)).result()
