"""The rows of the stress table, without the columns of their arm."""

from study.analysis.stress import confirmation
from study.storage.records import Finding, Stress
from study.tables.columns import Row, condition_values


def stress_row(stress: Stress, finding: Finding) -> Row:
    request, axis = stress.request, finding.axis
    checked = confirmation(finding, request.frames)
    varied = [axis] if axis else list(request.ranges_for(finding.found))
    row = {
        "stress_id": stress.id,
        "ranges": request.text,
        "finding": "limit" if axis else "worst",
        "test": ", ".join(f"{key}={finding.found.study_keys[key]:.3g}" for key in varied),
        **{f"test_{key}": value for key, value in condition_values(finding.found).items()},
        "seeds": len(stress.runs),
        "search_accuracy": finding.search_accuracy,
        "start_accuracy": checked.start_accuracy,
        "accuracy": checked.accuracy.mean,
        "ci_low": checked.accuracy.low,
        "ci_high": checked.accuracy.high,
        "accuracy_drop": checked.drop.mean,
        "drop_ci_low": checked.drop.low,
        "drop_ci_high": checked.drop.high,
        "confirmed": checked.confirmed,
    }
    if axis is None:
        return row
    return row | {
        "axis": axis,
        "axis_start": finding.start.study_keys[axis],
        "axis_end": finding.end,
        "axis_limit": finding.found.study_keys[axis],
        "breaks_at": finding.beyond and finding.beyond.study_keys[axis],
        "drop_at_break": checked.beyond_drop,
    }
