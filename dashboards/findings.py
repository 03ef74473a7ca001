"""The report's opening: what the tables show, in plain sentences."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from dashboards.sources import Study
from study.storage.plan import covers

_MOST_OF_A_KIND = 3


def percent(value: float, low: float | None = None, high: float | None = None) -> str:
    """Format a fraction from 0 to 1 in percent, with its interval if it has one."""
    known = low is not None and high is not None and not pd.isna(low)
    interval = f" ({100 * (low or 0):.1f} to {100 * (high or 0):.1f})" if known else ""
    return f"{100 * value:.1f} %{interval}"


def _points(value: float, low: float, high: float) -> str:
    return percent(value, low, high).replace(" %", " points")


def findings(study: Study) -> list[str]:
    """Return the sentences that open the report of `study`."""
    if study.robustness.empty:
        return ["No final run has been scored yet."]
    parts = (
        _best_worst_case,
        _mismatch,
        _against_baseline,
        _gap_to_reference,
        _under_stress,
        _settings,
    )
    found = [sentence for part in parts for sentence in part(study)]
    if study.failures_note:
        found.append(f"{study.failures_note} Such a series is not ranked beside the others.")
    return found


def _without_failed_seeds(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the series that lost no seed, if there are any: survivors are no fair sample."""
    whole = table[table.groupby("series")["seeds_failed"].transform("max") == 0]
    return table if whole.empty else whole


def _row(table: pd.DataFrame, column: str, *, highest: bool) -> "pd.Series[Any]":
    return table.iloc[int(table[column].argmax() if highest else table[column].argmin())]


def _best_worst_case(study: Study) -> Iterator[str]:
    """Series are ranked only among those that were tested in the very same cells."""
    summary = study.summary[~study.summary["is_reference"]]
    summary = _without_failed_seeds(study.summary if summary.empty else summary)
    tested = summary.groupby("series", sort=False)["cell"].agg(
        lambda cells: " ".join(sorted(cells))
    )
    groups = [list(names.index) for _, names in tested.groupby(tested, sort=False)]
    for names in groups[:_MOST_OF_A_KIND]:
        curves = study.robustness[study.robustness["series"].isin(names)]
        if curves.empty:
            continue
        weakest = curves.loc[curves.groupby("series", sort=False)["mean_accuracy"].idxmin()]
        best = _row(weakest, "mean_accuracy", highest=True)
        own = curves[curves["series"] == best["series"]]
        figure = percent(best["mean_accuracy"], best["ci_low"], best["ci_high"])
        where = (
            f"its worst test condition, {best['test']}"
            if len(own) > 1
            else f"the test “{best['test']}”"
        )
        sentence = f"“{best['series']}” averages {figure} under {where}."
        if len(weakest) > 1:
            second = _row(
                weakest[weakest["series"] != best["series"]], "mean_accuracy", highest=True
            )
            sentence += (
                f" That is the highest worst case of the {len(weakest)} series tested alike; next is "
                f"“{second['series']}” with "
                f"{percent(second['mean_accuracy'], second['ci_low'], second['ci_high'])}."
            )
        yield sentence
        yield _weakest_cell(summary[summary["series"] == best["series"]], own)
    if len(groups) > _MOST_OF_A_KIND:
        yield f"{len(groups) - _MOST_OF_A_KIND} more groups, tested in other cells, are in the tables."


def _weakest_cell(cells: pd.DataFrame, curves: pd.DataFrame) -> str:
    worst = _row(cells, "accuracy", highest=False)
    figure = percent(worst["accuracy"], worst["ci_low"], worst["ci_high"])
    sentence = f"Its weakest cell is {worst['test']}, with {figure}."
    curves = curves[curves["levels"] > 1]
    reaching = curves.dropna(subset="db_for_90")
    if not reaching.empty:
        last = _row(reaching, "db_for_90", highest=True)
        sentence += f" It reaches 90 % by {last['db_for_90']:.1f} dB"
        sentence += (
            f" under {len(reaching)} of {len(curves)} test conditions." if len(curves) > 1 else "."
        )
    elif not curves.empty:
        sentence += " It does not reach 90 % at any SNR tested."
    return sentence


def _mismatch(study: Study) -> Iterator[str]:
    curves = study.robustness
    curves = curves[~curves["matched"] & ~curves["is_reference"]].dropna(subset="mismatch_loss")
    if curves.empty:
        return
    worst = _row(curves, "mismatch_loss", highest=True)
    if worst["mismatch_loss"] <= 0:
        yield "No series does worse under mismatch than the same method trained for that condition."
        return
    loss = _points(worst["mismatch_loss"], worst["mismatch_ci_low"], worst["mismatch_ci_high"])
    yield (
        f"The largest loss to mismatch is that of “{worst['series']}” under {worst['test']}: {loss} "
        "against the same method trained for that condition."
    )


def _against_baseline(study: Study) -> Iterator[str]:
    rows = study.comparisons
    rows = rows[(rows["metric"] == "accuracy") & ~rows["is_reference"]]
    if rows.empty:
        return
    counts = rows["verdict"].value_counts()
    tally = ", ".join(
        f"{counts.get(each, 0)} {each}" for each in ("better", "worse", "equivalent", "unresolved")
    )
    sentence = f"Paired comparisons of accuracy with the baseline: {tally}."
    for verdict, name in (("better", "gain"), ("worse", "loss")):
        if verdict in counts:
            row = _row(rows[rows["verdict"] == verdict], "difference", highest=verdict == "better")
            sentence += (
                f" The largest resolved {name} is that of “{row['series']}” under {row['test']}: "
                f"{_points(row['difference'], row['ci_low'], row['ci_high'])}."
            )
    yield sentence


def _gap_to_reference(study: Study) -> Iterator[str]:
    """Compare only in cells that training covers, since elsewhere the Bayes classifier is no bound."""
    plan = study.plan
    if not study.summary["is_reference"].any():
        return
    covered: set[tuple[str, str]] = set()
    # Arms that differ only in their method or settings cover the same cells.
    by_condition: dict[tuple[str, str | None], list[str]] = {}
    for arm in plan.scored:
        if (key := (arm.signal.model_dump_json(), arm.cells)) not in by_condition:
            by_condition[key] = [c.id for c in plan.cells_of(arm) if covers(arm.signal, c.signal)]
        covered.update((arm.id, cell) for cell in by_condition[key])
    cells = study.summary.drop_duplicates(["arm", "cell"])
    cells = cells[[pair in covered for pair in zip(cells["arm"], cells["cell"], strict=True)]]
    reference = cells[cells["is_reference"]].drop_duplicates(["train", "cell"])
    pairs = _without_failed_seeds(cells[~cells["is_reference"]]).merge(
        reference, on=["train", "cell"], suffixes=("", "_reference")
    )
    for train, rivals in list(pairs.groupby("train", sort=False))[:_MOST_OF_A_KIND]:
        means = rivals.groupby("label")[["accuracy", "accuracy_reference"]].mean()
        best = _row(means, "accuracy", highest=True)
        tests = list(rivals[rivals["label"] == best.name]["test"])
        where = (
            tests[0] if len(tests) == 1 else f"{len(tests)} cells from {tests[0]} to {tests[-1]}"
        )
        gap = 100 * (best["accuracy_reference"] - best["accuracy"])
        given = ", given the channel," if rivals["given_channel_reference"].any() else ""
        yield (
            f"Trained under {train} and tested within that ({where}), the Bayes classifier{given} "
            f"averages {percent(best['accuracy_reference'])}. The best arm, “{best.name}”, is "
            f"{abs(gap):.1f} points {'below' if gap >= 0 else 'above'} it."
        )


def _under_stress(study: Study) -> Iterator[str]:
    worst = study.stress[study.stress["finding"] == "worst"]
    for row in worst.head(2 * _MOST_OF_A_KIND).to_dict("records"):
        sentence = (
            f"Under stress ({row['ranges']}), “{row['label']}” did worst at {row['test']}. On fresh "
            f"frames it scores {percent(row['accuracy'], row['ci_low'], row['ci_high'])} there, and "
            f"{percent(row['start_accuracy'])} with those keys as trained."
        )
        if row["confirmed"] is not True:
            sentence += " The seeds do not confirm a drop."
        yield sentence
    if (rest := len(worst) - 2 * _MOST_OF_A_KIND) > 0:
        yield f"{rest} more worst conditions are in the table stress."


def _settings(study: Study) -> Iterator[str]:
    unclear = []
    mattered: dict[str, list[str]] = defaultdict(list)
    for method, found in study.importances.items():
        clear = [each for each in found if each.beats_chance]
        if not clear:
            unclear.append(method)
        for each in clear:
            unit = "" if each.parameter in mattered else " of the variance"
            mattered[each.parameter].append(f"{method} ({100 * each.fraction:.0f} %{unit})")
    for parameter, methods in mattered.items():
        yield f"{parameter} mattered in the search of {', '.join(methods)}."
    if unclear:
        yield (
            f"For {', '.join(unclear)}, no searched parameter explains more than shuffled results "
            "do: the trials are too few to say which settings matter."
        )
    if study.pruning_note:
        yield study.pruning_note
