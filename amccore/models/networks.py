"""From an architecture to an entry of the model table."""

import math
from collections.abc import Callable, Sequence

from torch import nn

from amccore.attacks.adversary import ADVERSARIES
from amccore.components import Choice
from amccore.contract import Task
from amccore.features import IMAGES, SAMPLES, feature_choice
from amccore.models.definition import Model
from amccore.parameters import Parameter, Settings, Value, keywords, parameters_of
from amccore.training.augmentations import AUGMENTATIONS
from amccore.training.losses import LOSSES, SupervisedLoss
from amccore.training.network import Network
from amccore.training.optimizers import OPTIMIZERS
from amccore.training.predictor import Adapter
from amccore.training.seeding import seeded
from amccore.training.trainer import Loop

LOOP = parameters_of(Loop)
INIT = Parameter("init", "none", "the folder of a study whose trained runs give the first weights")


class WithHeads(nn.Module):
    """A network whose hidden heads count in any loss, with these weights."""

    head_weights: Sequence[float] = ()


def training_keys(
    features: Sequence[str], losses: Choice = LOSSES
) -> tuple[Parameter | Choice, ...]:
    """Of a network that can be fed these features."""
    loop = [each for each in LOOP if each.needs is None or set(each.needs[1]) & set(features)]
    adversaries = [ADVERSARIES] if set(SAMPLES) & set(features) else []
    return (losses, *loop, OPTIMIZERS, AUGMENTATIONS, INIT, *adversaries)


def assembled(
    model: Model,
    task: Task,
    settings: Settings,
    module: nn.Module,
    adapter: Adapter,
    *,
    bfloat16_pays: bool = False,
) -> Network:
    """The module with the training that `settings` describe."""
    loop = Loop(**keywords(LOOP, settings))
    if loop.fresh_frames and not task.signal.generated:
        raise ValueError("fresh_frames needs generated frames, and a data set has no more")
    is_attacked = "adversary" in model.choices and model.part("adversary", settings)
    if is_attacked and settings["features"] not in SAMPLES:
        raise ValueError(f"adversary needs a gradient, so features of {' or '.join(SAMPLES)}")
    with seeded(task, "loss"), task.step():
        loss, make_optimizer = model.part("loss", settings), model.part("optimizer", settings)
    if isinstance(module, WithHeads):
        loss = SupervisedLoss(loss.criterion, module.head_weights)
    return Network(module, adapter, task, loop, loss, make_optimizer, bfloat16_pays=bfloat16_pays)


def network_model(
    about: str,
    architecture: Callable[..., nn.Module],
    features: Sequence[str],
    losses: Choice = LOSSES,
    bfloat16_from: float = math.inf,
    **defaults: Value,
) -> Model:
    """`architecture(task, **parameters)` gives the module, and `defaults` are for its training.

    `bfloat16_from` is the least size at which a CPU trains it faster in bfloat16. The size is the number
    of values in an input times the square of `width`, which the arithmetic is proportional to.
    """
    own = parameters_of(architecture)

    def make(model: Model, task: Task, settings: Settings) -> Network:
        with seeded(task, "weights"), task.step():
            module = architecture(task, **keywords(own, settings))
        size = math.prod(task.input_shape) * settings.get("width", 1) ** 2
        pays = size >= bfloat16_from
        return assembled(model, task, settings, module, Adapter(), bfloat16_pays=pays)

    training = training_keys(features, losses)
    return Model(about, make, feature_choice(*features), own, training, defaults)


def image_model(
    about: str,
    architecture: Callable[..., nn.Module],
    default: str,
    *,
    bfloat16_from: float = math.inf,
) -> Model:
    """A network on constellation images, by default of the kind `default`."""
    kinds = sorted(IMAGES, key=lambda kind: kind != default)
    return network_model(
        about, architecture, kinds, bfloat16_from=bfloat16_from, lr=3e-4, batch_size=32
    )


def sample_model(
    about: str,
    architecture: Callable[..., nn.Module],
    losses: Choice = LOSSES,
    *,
    bfloat16_from: float = math.inf,
) -> Model:
    """A network of the second paper, on I/Q samples."""
    return network_model(about, architecture, SAMPLES, losses, bfloat16_from, lr=3e-3)
