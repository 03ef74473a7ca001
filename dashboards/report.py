"""`report.html`, one file that needs no network; and `figures/`, the same for a paper."""

import math
import re
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import jinja2

from dashboards.cautions import cautions
from dashboards.figures import SECTIONS
from dashboards.figures.spec import Figure
from dashboards.latex import findings_list, summary_table
from dashboards.rendering import Images, Renderer, rendering
from dashboards.sources import Study
from study.analysis.metrics import metric_names
from study.analysis.statistics import Estimate
from study.findings.wording import percent
from study.storage.folder import Folder
from study.system import files
from study.system.caching import made_once
from study.tables.columns import metric_columns
from study.tables.freshness import read_findings
from study.tables.notes import seeds_note

_MOST_ROWS = 300


@dataclass(frozen=True)
class Section:
    name: str
    heading: str
    figures: dict[str, Figure]
    """The keys are the stems of the figures' file names."""


def write_report(folder: Folder, renderer: Renderer | None = None) -> None:
    """Write the report and figures from the tables as they are.

    The page is written last, so a current page means that the figures are current too.
    """
    with rendering() if renderer is None else nullcontext(renderer) as chosen:
        _write(folder, chosen)


def _write(folder: Folder, renderer: Renderer) -> None:
    stamp, study = folder.stamp(), Study(folder)
    sections = []
    images: dict[str, Future[Images]] = {}
    for name, (heading, draw) in SECTIONS.items():
        figures = {
            (f"{name}-{n}" if n > 1 else name): each for n, each in enumerate(draw(study), 1)
        }
        images |= {stem: renderer.submit(figure.spec) for stem, figure in figures.items()}
        if figures:
            sections.append(Section(name, heading, figures))
    files.write(folder.figures / "summary.tex", summary_table(study.robustness).encode())
    findings = read_findings(folder)
    files.write(folder.figures / "findings.tex", findings_list(findings).encode())
    vega = made_once("vega-embed.js", "vl-convert-python", _vega_bundle).decode()
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dashboards"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = environment.get_template("report.html").render(
        stamp=stamp,
        plan=study.plan,
        findings=findings,
        cautions=list(cautions(study)),
        sections=sections,
        study_file=folder.study_file.read_text("utf-8") if folder.study_file.exists() else "",
        manifest=folder.read_manifest(),
        vega=vega.replace("</script", "<\\/script"),
        most_rows=_MOST_ROWS,
        percent=lambda *figures: percent(Estimate(*figures)),
        seeds_note=seeds_note,
        **_listings(study),
    )
    _write_figures(folder, images)
    files.write(folder.report, page.encode())


def _vega_bundle() -> bytes:
    import vl_convert

    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;").encode()


def _write_figures(folder: Folder, figures: Mapping[str, Future[Images]]) -> None:
    for stem, images in figures.items():
        for suffix, content in images.result().items():
            files.write(folder.figures / f"{stem}.{suffix}", content)
    for path in [*folder.figures.glob("*.pdf"), *folder.figures.glob("*.png")]:
        if re.sub(r"-\d+$", "", path.stem) in SECTIONS and path.stem not in figures:
            path.unlink()


def _with_interval(row: Mapping[Any, Any], metric: str) -> str:
    mean, low, high = (row[column] for column in metric_columns(metric))
    if math.isnan(mean):
        return ""
    return f"{mean:.3g}" if math.isnan(low) else f"{mean:.3g} ({low:.3g} to {high:.3g})"


def _listings(study: Study) -> dict[str, Any]:
    runs = study.runs
    settings = {
        arm: ", ".join(
            f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in draws.items()
        )
        for arm, draws in study.winners.items()
    }
    counts = runs.assign(
        trials=runs["stage"] == "search",
        pruned=runs["status"] == "pruned",
        troubled=runs["status"].isin(["failed", "diverged"]),
    )
    budgets = counts.groupby("arm", sort=False)[["trials", "pruned", "troubled", "seconds"]].sum()
    sizes = [study.plan.frames_in(cell) for cells in study.plan.cells.values() for cell in cells]
    curves = study.robustness.astype(object)
    return {
        "test_frames": " to ".join(f"{n:,}" for n in sorted({min(sizes), max(sizes)})),
        "curves": curves.where(curves.notna(), None).to_dict("records"),
        "metric_names": (names := metric_names(study.plan)),
        "metrics": [
            [row["label"], row["test"], *(_with_interval(row, name) for name in names)]
            for row in study.summary.head(_MOST_ROWS).to_dict("records")
        ],
        "cells": study.summary.index,
        "budgets": [
            {
                **row,
                "label": (arm := study.plan.arms[row["arm"]]).label,
                "winner": settings.get(arm.tuned_by or "", ""),
            }
            for row in budgets.reset_index().to_dict("records")
        ],
        "troubled": runs[counts["troubled"]].to_dict("records"),
    }
