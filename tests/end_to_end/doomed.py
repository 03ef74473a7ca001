"""`amcstudy`, killed the first time that it reaches each kind of commit point.

Usage: doomed.py SEEN_FILE ARGUMENT...
"""

import json
import os
import signal
import sys
from pathlib import Path

from study.cli.main import app


def point_of(target):
    folder = target.parent.name
    if folder in ("figures", "tables", "checkpoints"):
        return f"{folder}/"
    if folder != "runs":
        return f"{folder}/{target.name}"
    run = json.loads(target.read_bytes())["content"]
    has = [key for key in ("epochs", "weights", "scores") if run[key]]
    return " ".join(["final" if run["trial"] is None else "trial", run["status"], *has])


def main(seen, *arguments):
    rename = os.replace

    def fatal_rename(source, target):
        rename(source, target)
        if ".amcstudy-tmp" in str(source):
            point = point_of(Path(target))
            if point not in Path(seen).read_text().splitlines():
                with open(seen, "a") as file:
                    print(point, file=file)
                os.kill(os.getpid(), signal.SIGKILL)

    os.replace = fatal_rename
    app(list(arguments))


if __name__ == "__main__":
    main(*sys.argv[1:])
