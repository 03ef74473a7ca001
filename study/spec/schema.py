"""The keys of a study file. Conditions and parameters are checked when the study is planned."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from study.spec.dataset import DatasetEntry, layout_of
from study.spec.document import Document, suggestion
from study.storage.plan import MARGIN, Objective, Resources

MAX_SEEDS = 1000
MAX_FRAMES = 10_000_000


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}")
    return value


AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Count = Annotated[int, BeforeValidator(_not_boolean), Field(ge=1)]
Seeds = Annotated[Count, Field(le=MAX_SEEDS)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Pruner = Literal["screening", "median", "hyperband", "halving", "none"]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_is_left_out(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {k: v for k, v in values.items() if v is not None or k not in cls.names()}

    @classmethod
    def names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]


class FrameCounts(_Section):
    train: Any = 600
    val: Annotated[Count, Field(le=MAX_FRAMES)] = 200
    test: Annotated[Count, Field(le=MAX_FRAMES)] = 200


class SearchOptions(_Section):
    trials: Count = 20
    sampler: Annotated[Literal["tpe", "random"], AnyCase] = "tpe"
    pruner: Annotated[Pruner, AnyCase] = "screening"
    condition: dict[str, Any] | None = None


class SeedRange(_Section):
    min: Annotated[Seeds, Field(ge=2)] = 3
    max: Seeds

    @model_validator(mode="after")
    def _is_in_order(self) -> "SeedRange":
        if self.min > self.max:
            raise ValueError(f"min is {self.min}, which is above max; lower it")
        return self


def _count_or_range(value: Any) -> Any:
    """A union would report the errors of both forms."""
    return TypeAdapter(SeedRange if isinstance(value, dict) else Seeds).validate_python(value)


class StudyFile(_Section):
    name: str
    signal: dict[str, Any] = {}
    dataset: DatasetEntry = None
    split: tuple[Fraction, Fraction, Fraction] = (0.6, 0.2, 0.2)
    split_seed: Annotated[int, BeforeValidator(_not_boolean), Field(ge=0, lt=2**63)] = 0
    frames: FrameCounts = FrameCounts()
    train: Any = None
    test: Any = None
    validation: Any = Field(None, alias="validate")
    methods: dict[str, Any] | None = Field(None, min_length=1)
    parameters: dict[str, Any] = {}
    search: SearchOptions = SearchOptions()
    objective: Annotated[list[Objective], Listed, Field(min_length=1)] = ["val_accuracy"]
    seeds: Annotated[int | SeedRange, BeforeValidator(_count_or_range)] = 3
    ablate: Annotated[list[str], Listed] = []
    baseline: Any = None
    margin: Annotated[float, BeforeValidator(_not_boolean)] = MARGIN
    metrics: Annotated[list[str], Listed] = []
    keep_predictions: Annotated[bool, Field(strict=True)] = False
    resources: Resources = Resources()

    @property
    def most_seeds(self) -> int:
        return self.seeds if isinstance(self.seeds, int) else self.seeds.max

    def as_written(self) -> dict[str, Any]:
        """With the defaults, apart from those of keys that belong to the other kind of study."""
        idle = set() if self.signal else {"signal"}
        data = self.model_dump(exclude_none=True, exclude=idle | {"frames"})
        if self.dataset is None:
            del data["split"], data["split_seed"]
        if frames := self.frames.model_dump(exclude_unset=self.dataset is not None):
            data["frames"] = frames
        return data

    @field_validator("split", mode="before")
    @classmethod
    def _is_three_fractions(cls, split: Any) -> Any:
        numbers = isinstance(split, list) and all(isinstance(x, int | float) for x in split)
        if not numbers or len(split) != 3 or not abs(sum(split) - 1) < 1e-6:
            raise ValueError("must be the fractions of train, val and test, as in [0.6, 0.2, 0.2]")
        return split

    @field_validator("margin")
    @classmethod
    def _is_a_fraction_of_accuracy(cls, margin: float) -> float:
        if not 0 < margin < 0.5:
            raise ValueError(f"must be above 0 and below 0.5, not {margin:g}; one point is 0.01")
        return margin

    @field_validator("name")
    @classmethod
    def _is_a_folder_name(cls, name: str) -> str:
        if not re.fullmatch(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]*", name) or len(name.encode()) > 200:
            raise ValueError(
                "names the study's folder, so it cannot be empty or over 200 bytes, start with a "
                "dot, or hold a slash; choose another"
            )
        return name


def explain(problem: ErrorDetails) -> str:
    """One of pydantic's findings, in the words of a study file."""
    if problem["type"] == "missing":
        return "is missing; add it"
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    if problem["type"] in ("dict_type", "model_type"):
        return f"must be keys with values, not {problem['input']!r}"
    return f"{problem['msg'].replace('Input should', 'must')}, not {problem['input']!r}"


def check(document: Document) -> StudyFile:
    try:
        spec = StudyFile.model_validate(document.data)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, which is the less useful of the two.
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        key, message = problem["loc"], explain(problem)
        if problem["type"] == "extra_forbidden":
            known = {
                "frames": FrameCounts.names(),
                "search": SearchOptions.names(),
                "seeds": SeedRange.names(),
                "resources": list(Resources.model_fields),
            }.get(str(key[0]), [*StudyFile.names(), "sizes"])
            message = f"unknown key; {suggestion(str(key[-1]), known)}"
        raise document.error(key, message) from None
    if spec.dataset is None and not spec.signal:
        raise document.error(("signal",), "is missing; add it, or a dataset")
    if spec.dataset is None:
        for name in {"split", "split_seed"} & spec.model_fields_set:
            raise document.error((name,), "needs a dataset, so remove it")
    else:
        layout_of(document, spec.dataset)
        entries = spec.test if isinstance(spec.test, list) else [spec.test]
        generates = any(isinstance(each, dict) and "generated" in each for each in entries)
        for name in ({"val"} if generates else {"val", "test"}) & spec.frames.model_fields_set:
            raise document.error(
                ("frames", name), "is for signals; a dataset takes split, so remove it"
            )
    if len(set(spec.objective)) < len(spec.objective):
        raise document.error(("objective",), "lists an objective twice; list it once")
    if "worst_val_accuracy" in spec.objective and spec.validation is None:
        raise document.error(
            ("objective",), "worst_val_accuracy needs conditions to be taken over; add validate:"
        )
    return spec
