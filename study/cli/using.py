"""`amcstudy classify` and `amcstudy export`."""

import csv
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from amccore.sources import SourceError
from amccore.sources.conditions import ReceiverSettings
from amccore.sources.receiver import check_scale, check_synchronisation, frames_of
from amccore.sources.recordings import open_recording
from study.cli.spreadsheets import spreadsheet_text
from study.cli.terminal import say, show_table
from study.errors import BadInput
from study.inference.loaded import LoadedClassifier
from study.spec.schema import explain


def classify_files(
    folder: Path, run: str | None, paths: Sequence[Path], output: str, **options: Any
) -> bool:
    """Classify the recordings at `paths` with one run's model, and return whether all could be read.

    The result is printed as `output`: table, csv or json. `options` are the fields of
    `ReceiverSettings`. A file that cannot be read is named on stderr, and the others are still
    classified.
    """
    try:
        receiver = ReceiverSettings(**options)
    except ValidationError as error:
        problem = error.errors()[0]
        option = str(problem["loc"][0]).replace("_", "-")
        raise BadInput(f"--{option}: {explain(problem)}") from None
    trained, found = LoadedClassifier(folder, run), []
    try:
        check_scale(receiver, trained.signal, trained.extractor)
        check_synchronisation(receiver, trained.signal)
    except ValueError as error:
        raise BadInput(f"{trained.run_id}: {_with_options(error)}") from None
    for path in paths:
        own = receiver.for_file(path.name)
        try:
            frames = frames_of(open_recording(path, own.sample_type), own, trained.signal)
        except SourceError as error:
            print(f"error: {path} {_with_options(error)}", file=sys.stderr)
            continue
        names = trained.predict(frames)
        fractions = {name: float(np.mean(names == name)) for name in trained.classes}
        label = max(fractions, key=fractions.__getitem__)
        found.append({"file": str(path), "frames": len(names), "label": label, "shares": fractions})
    if found:
        _show(found, trained, output)
    return len(found) == len(paths)


def _with_options(error: ValueError) -> str:
    return re.sub(r"`(\w+)`", lambda key: "--" + key[1].replace("_", "-"), str(error))


def _show(found: list[dict[str, Any]], trained: LoadedClassifier, output: str) -> None:
    if output == "json":
        print(json.dumps(found, indent=1, ensure_ascii=False))
        return
    head = ["file", "frames", "label", *trained.classes]
    rows = [
        [each["file"], each["frames"], each["label"], *each["shares"].values()] for each in found
    ]
    if output == "csv":
        csv.writer(sys.stdout).writerows(
            [spreadsheet_text(x) for x in row] for row in (head, *rows)
        )
    else:
        shown = ([*row[:3], *(f"{fraction:.0%}" for fraction in row[3:])] for row in rows)
        show_table(head, shown, f"Fractions of frames, by {trained.run_id}")


def export_run(folder: Path, run: str | None, to: Path) -> None:
    """Write the model of one run of the study in `folder` to the ONNX file `to`."""
    from study.inference.export import export

    if to.suffix.lower() != ".onnx":
        raise BadInput(f"--to {to}: name a file that ends in .onnx")
    trained = LoadedClassifier(folder, run)
    gap = export(trained, to)
    say(
        f"Wrote {trained.run_id} to {to}. In onnxruntime its logits are within {gap:.1g} of torch's."
    )
