"""How far each axis can go, by `amcstudy stress`."""

from collections.abc import Iterator

from dashboards.figures import spec as s
from dashboards.sources import Study

_MOST_FIGURES = 4


def limits(study: Study) -> Iterator[s.Figure]:
    """Yield a figure of the limit along each axis, for each of the last few sets of stress ranges."""
    found = study.stress[study.stress["finding"] == "limit"]
    for ranges, rows in list(found.groupby("ranges", sort=False))[-_MOST_FIGURES:]:
        data, note = s.first(rows, "label", s.MOST_ROWS, "arms")
        data = data.assign(panel=data["axis"], breaks=data["breaks_at"].notna())
        data = data[
            ["panel", "label", "axis_start", "axis_limit", "axis_end", "breaks", "accuracy"]
        ]
        scale = {"zero": False, "nice": False, "padding": 8}
        start = s.number("axis_start", None, scale=scale)
        layers = [
            {
                "mark": {"type": "rule", "color": "#bbbbbb"},
                "encoding": {"x": start, "x2": {"field": "axis_end"}},
            },
            {
                "mark": {"type": "bar", "size": 11, "color": s.COLOURS[0]},
                "encoding": {"x": start, "x2": {"field": "axis_limit"}},
            },
            {
                "transform": [{"filter": "datum.breaks"}],
                "mark": {"type": "tick", "size": 17, "thickness": 3, "color": s.COLOURS[1]},
                "encoding": {"x": s.number("axis_limit", None, scale=scale)},
            },
        ]
        tips = s.tips("label", "axis_limit", accuracy="accuracy there")
        inner = {
            "width": 200,
            "height": {"step": 22},
            "encoding": {"y": s.label("label"), "tooltip": tips},
            "layer": layers,
        }
        caption = (
            "Bars reach from the trained value as far as accuracy stays within ten points, one axis "
            f"at a time; a mark is where it breaks. Searched: {ranges}."
        )
        spec = s.panels(data, inner, resolve={"scale": {"x": "independent"}})
        yield s.figure(caption + note, data, spec)
