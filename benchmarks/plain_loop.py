"""An ordinary PyTorch loop for the plain DilNet, with the loss and the schedule that amccore uses."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.functional import cross_entropy

from amccore.contract import Examples
from amccore.training.optimizers import cosine
from benchmarks import plain


def fit(settings: dict[str, Any], training: Examples, validation: Examples) -> Iterator[float]:
    """The validation accuracy after each epoch."""
    torch.manual_seed(0)
    inputs, labels = torch.tensor(training.inputs), torch.tensor(training.labels)
    held_out, truth = torch.tensor(validation.inputs), torch.tensor(validation.labels)
    _, rx, _, samples = inputs.shape
    classes, size = int(labels.max()) + 1, settings["batch_size"]
    network = plain.DilNet(rx, samples, classes, settings["tdia_window"], settings["width"])
    optimizer = torch.optim.Adam(network.parameters(), settings["lr"])
    steps = settings["epochs"] * -(-len(labels) // size)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: cosine((n + 0.5) / steps))
    weights = torch.tensor([settings[f"penalty_weights_{n}"] for n in (1, 2, 3)])
    penalties = torch.ones(3)
    for _ in range(settings["epochs"]):
        network.train()
        for rows in torch.randperm(len(labels)).split(size):
            logits, hidden = network(inputs[rows])
            losses = torch.stack([cross_entropy(head, labels[rows]) for head in hidden])
            loss = cross_entropy(logits, labels[rows]) + (weights * penalties * losses).sum()
            penalties = losses.detach() / losses.detach().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        network.eval()
        with torch.inference_mode():
            predicted = torch.cat([network(batch)[0].argmax(1) for batch in held_out.split(size)])
        yield (predicted == truth).double().mean().item()
