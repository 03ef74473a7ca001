"""Training steps on a card beside plain PyTorch on it, and a whole study beside the same on the CPUs."""

from collections.abc import Iterator
from dataclasses import replace

from amccore.training.cards import claim_card
from benchmarks import steps
from benchmarks.measuring import Figure
from benchmarks.overhead import study_of, wall_seconds


def measure() -> Iterator[Figure]:
    # The aims of the steps are for a CPU.
    yield from (replace(each, at_least=None) for each in steps.measure(claim_card(1)))
    on_card, on_cpus = (
        wall_seconds(study_of(epochs=10, seeds=1) | {"resources": {"gpus": share}})
        for share in (0.25, 0)
    )
    detail = {"card_s": on_card, "cpus_s": on_cpus}
    yield Figure(
        "Ten DilNet runs on the card, beside the CPUs", on_cpus / on_card, "x", detail=detail
    )
