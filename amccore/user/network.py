"""A user's own network, run like those of the table: a function, or a class as it was published."""

import inspect
import traceback
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from amccore.contract import Task
from amccore.features import IMAGES, SAMPLES, feature_choice
from amccore.models.definition import Model
from amccore.models.networks import LOOP, assembled, training_keys
from amccore.parameters import Parameter, Settings, arguments_of, keywords, parameters_in
from amccore.sources.conditions import dummy_frames
from amccore.training.batches import as_batch
from amccore.training.network import Network
from amccore.training.seeding import seeded
from amccore.user.outputs import LAYOUTS, UserAdapter, class_scores

_FEATURES = feature_choice(*SAMPLES, *IMAGES)
_SHARED = {"weight_decay", *(each.name for each in (*_FEATURES.parameters, *LOOP))}
"""An argument of one of these names gives that key its default."""
_CLASS_COUNTS = ("num_classes", "n_classes", "num_class", "n_class", "nb_classes")
_SHAPES = ("input_shape", "in_shape", "shape")
_FILLED = (*_CLASS_COUNTS, "input_shape", "device")
LAYOUT = Parameter(
    "input_layout",
    "auto",
    "of the batches that the network takes",
    choices=("auto", *LAYOUTS),
    needs=("features", SAMPLES),
)


def user_model(load: Callable[[], Callable[..., nn.Module]]) -> Model:
    """`load` imports the function or class, which is done again for each network, under its seed."""
    call = _Call(load())
    defaults = {each.name: each.default for each in call.parameters if each.name in _SHARED}
    own = tuple(each for each in call.parameters if each.name not in _SHARED)

    def make(model: Model, task: Task, settings: Settings) -> Network:
        with seeded(task, "weights"), task.step():
            seed, function = torch.initial_seed(), load()
            # Layers made on import take the first random numbers, as they would in the function. A
            # script that calls torch.manual_seed must not give every seed the same weights, though.
            state = torch.get_rng_state() if torch.initial_seed() == seed else None
        batch = as_batch(torch.tensor(model.extractor(settings)(dummy_frames(task.signal, 2))))

        def tried(layout: str) -> tuple[nn.Module, Tensor]:
            """Also gives lazy layers their weights, while the seed for weights is in force."""
            with seeded(task, "weights"), task.step():
                if state is not None:
                    torch.set_rng_state(state)
                module = call.module(function, task, settings).to(task.device)
                return module, _scores(module, LAYOUTS[layout](batch.to(task.device)), task)

        layout = settings.get(LAYOUT.name, "image")
        if layout == "auto":
            layout, module = _found_layout(tried, call)
        else:
            module, _ = tried(layout)
        return assembled(model, task, settings, module, UserAdapter(layout, task.n_classes))

    training = (LAYOUT, *training_keys(list(_FEATURES.options)))
    return Model("a user's network", make, _FEATURES, own, training, defaults, own_last=True)


class _Call:
    """How to call a function `(input_shape, n_classes, ...)`, or a class with arguments by name."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name, arguments = getattr(function, "__name__", "Net"), arguments_of(function)
        self.takes_shape = _takes_shape_and_count(function, arguments)
        rest = arguments[2:] if self.takes_shape else arguments
        self._filled = [each.name for each in rest if _is_filled(each)]
        self._passes_count = not self.takes_shape and _hands_on_keywords(function, arguments)
        free = [each for each in rest if not _is_filled(each)]
        if lacking := [each.name for each in free if each.default is each.empty]:
            raise ValueError(f"{lacking[0]} has no default; give it one, {self.wrapper(lacking)}")
        self.parameters = parameters_in(free)

    def module(self, function: Callable[..., Any], task: Task, settings: Settings) -> nn.Module:
        known = {**dict.fromkeys(_SHAPES, task.input_shape), "device": task.device}
        filled = {name: known.get(name, task.n_classes) for name in self._filled}
        if self._passes_count:
            filled["num_classes"] = task.n_classes
        leading = (task.input_shape, task.n_classes) if self.takes_shape else ()
        module = function(*leading, **filled, **keywords(self.parameters, settings))
        if not isinstance(module, nn.Module):
            raise ValueError(f"it must return a torch.nn.Module, not {type(module).__name__}")
        return module

    def wrapper(self, lacking: list[str] | None = None) -> str:
        """The end of a message, for a class that cannot be called as it is."""
        given = [f"{name}=n_classes" for name in self._filled if name in _CLASS_COUNTS]
        given += [f"{name}=..." for name in lacking or ()]
        return (
            "or name a wrapper as the model:\n\n"
            "    def build(input_shape, n_classes):\n"
            "        antennas, i_and_q, samples = input_shape\n"
            f"        return {self.name}({', '.join(given) or '...'})\n"
        )


def _is_filled(argument: inspect.Parameter) -> bool:
    is_required_shape = argument.name in _SHAPES and argument.default is argument.empty
    return argument.name in _FILLED or is_required_shape


def _takes_shape_and_count(
    function: Callable[..., Any], arguments: list[inspect.Parameter]
) -> bool:
    """Whether its first two arguments are those, whatever they are called."""
    if len(arguments) < 2 or any(
        each.name in _CLASS_COUNTS for each in (arguments[0], *arguments[2:])
    ):
        return False
    shape, count = arguments[:2]
    is_required = shape.default is shape.empty and shape.name != "device"
    is_shape = shape.name in _SHAPES or (is_required and not inspect.isclass(function))
    is_count = count.name in _CLASS_COUNTS or count.default is count.empty
    return is_shape and is_count and count.kind is not count.KEYWORD_ONLY


def _hands_on_keywords(function: Callable[..., Any], arguments: list[inspect.Parameter]) -> bool:
    """As `def resnet18(**kwargs)` does, which leaves `num_classes` to the class that it calls."""
    kinds = {each.kind for each in inspect.signature(function).parameters.values()}
    is_named = any(each.name in _CLASS_COUNTS for each in arguments)
    return inspect.isfunction(function) and inspect.Parameter.VAR_KEYWORD in kinds and not is_named


class _Misfit(ValueError):
    """A module that was built does not work on a batch."""


def _scores(module: nn.Module, batch: Tensor, task: Task) -> Tensor:
    try:
        with torch.no_grad():
            return class_scores(module.eval()(batch.clone()), (len(batch), task.n_classes))
    except (RuntimeError, ValueError, IndexError, AssertionError) as error:
        own = [
            f" ({frame.f_code.co_filename}:{line})"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").partition(".")[0] not in ("amccore", "torch")
        ]
        cause = f"it fails on a batch of shape {tuple(batch.shape)}: {error}{''.join(own[-1:])}"
    raise _Misfit(cause)


def _found_layout(
    tried: Callable[[str], tuple[nn.Module, Tensor]], call: _Call
) -> tuple[str, nn.Module]:
    """The one layout that the module takes. A function that is told the shape gets that, if it can."""
    working: dict[str, tuple[nn.Module, Tensor]] = {}
    misfits: list[_Misfit] = []
    for layout in LAYOUTS:
        try:
            working[layout] = tried(layout)
        except _Misfit as error:
            misfits.append(error)
        if call.takes_shape and "image" in working:
            break
    if not working:
        causes = "".join(f"\n  {error}" for error in misfits)
        advice = (
            ""
            if call.takes_shape
            else f"\nFix the fault for the layout that it was written for, {call.wrapper()}"
        )
        raise ValueError(f"it fails under every layout of I/Q frames:{causes}{advice}")
    (layout, (module, scores)), *others = working.items()
    if not all(torch.allclose(scores, each, atol=0, equal_nan=True) for _, (_, each) in others):
        raise ValueError(
            f"it accepts the layouts {' and '.join(working)}, and reads them differently; set "
            "input_layout to the one that it was written for: image is (frames, antennas, 2, samples), "
            "channels_first (frames, 2, samples), and channels_last (frames, samples, 2)"
        )
    return layout, module
