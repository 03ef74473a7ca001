"""Run benchmarks, print each figure, and keep them in results/bench.json."""

import argparse
import importlib
import json
import os
import time
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

NAMES = (
    "frames",
    "images",
    "features",
    "fresh",
    "steps",
    "models",
    "commands",
    "scaling",
    "reading",
    "using",
    "driver",
    "overhead",
    "cores",
    "studies",
    "search",
)
ONLY_BY_NAME = ("workers", "memory", "cuda")
RESULTS = Path("results/bench.json")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        help=f"some of {', '.join(NAMES)}; default: all. Or {', '.join(ONLY_BY_NAME)}",
    )
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - {*NAMES, *ONLY_BY_NAME}:
        parser.error(f"no benchmark is called {unknown.pop()}")
    torch.set_num_threads(1)
    threadpool_limits(1)
    machine = {"cpu": torch.cpu.get_capabilities().get("cpu_name"), "cores": os.cpu_count()}
    machine |= {name: version(name) for name in ("torch", "numpy", "ray")}
    kept = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    RESULTS.parent.mkdir(exist_ok=True)
    for name in names:
        figures, started = [], time.perf_counter()
        for figure in importlib.import_module(f"benchmarks.{name}").measure():
            print(figure, flush=True)
            figures.append({**asdict(figure), "met": figure.met})
        seconds = round(time.perf_counter() - started)
        print(f"({name} took {seconds} s)\n", flush=True)
        kept[name] = {"machine": machine, "figures": figures, "seconds": seconds}
        RESULTS.write_text(json.dumps(kept, indent=1) + "\n")


if __name__ == "__main__":
    main()
