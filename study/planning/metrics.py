"""The user's own metrics."""

from collections.abc import Iterable

import numpy as np

from amccore.streams import stream
from study.planning.references import References, explained
from study.plugins.sources import is_reference
from study.spec.document import Document
from study.spec.schema import StudyFile
from study.storage.plan import Arm
from study.tables.columns import BUILT_IN_METRICS, is_reserved, metric_columns

_FRAMES_PER_CLASS = 8


def own_metrics(
    document: Document, spec: StudyFile, references: References, arms: Iterable[Arm]
) -> tuple[str, ...]:
    """Their keys in `Plan.code`. Each is tried on made-up scores. Built-in ones may be listed too."""
    keys, taken, class_counts = [], set[str](), set()
    for arm in arms:
        taken.update(name.lower() for name in arm.grid)
        class_counts.add(len(arm.signal.modulations))
    for number, reference in enumerate(spec.metrics):
        place = ("metrics", number)
        if reference.lower() in ("accuracy", *BUILT_IN_METRICS):
            continue
        if not is_reference(reference):
            always = ", ".join(BUILT_IN_METRICS)
            raise document.error(
                place, f"name yours as ./file.py:name; {always} are computed wherever they apply"
            )
        metric = references.component("metric", place, reference)
        name = references.code(place, reference).function
        if any(is_reserved(each) or each.lower() in taken for each in metric_columns(name)):
            raise document.error(place, f"a column is already called {name}; rename the function")
        taken.update(each.lower() for each in metric_columns(name))
        for classes in class_counts:
            labels = np.repeat(np.arange(classes), _FRAMES_PER_CLASS)
            try:
                metric.make()(labels, stream("check").dirichlet(np.ones(classes), len(labels)))
            except Exception as error:
                raise document.error(
                    place, f"fails on {classes} classes: {explained(error)}"
                ) from None
        keys.append(references.store(reference))
    return tuple(keys)
