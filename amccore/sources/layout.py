"""Where the arrays of a data set lie: in which files, and under which names."""

from collections.abc import Callable
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

Role = Literal["frames", "labels", "snr_db", "classes"]
ROLES: tuple[Role, ...] = ("frames", "labels", "snr_db", "classes")


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Location(_Value):
    """One array. Without a `name`, it is the file's only array or has one of the usual names."""

    file: str
    name: str | None = None


class Part(_Value):
    """The arrays of all frames, or of one of the user's splits. Those left out have usual names."""

    split: Literal["train", "val", "test"] | None = None
    file: str | None = None
    frames: Location | None = None
    labels: Location | None = None
    snr_db: Location | Literal[False] | None = None
    """False leaves the SNRs in the files unread."""
    classes: Location | None = None

    @property
    def locations(self) -> dict[Role, Location]:
        """Those that are given."""
        return {r: each for r in ROLES if isinstance(each := getattr(self, r), Location)}

    @property
    def files(self) -> list[str]:
        files = [self.file, *(each.file for each in self.locations.values())]
        return list(dict.fromkeys(filter(None, files)))

    def with_files(self, renamed: Callable[[str], str]) -> Self:
        moved: dict[str, object] = {
            role: Location(file=renamed(each.file), name=each.name)
            for role, each in self.locations.items()
        }
        return self.model_copy(update=moved | {"file": self.file and renamed(self.file)})


class Layout(_Value):
    """A file is given by its path where it is read, and by its SHA-256 in a data set's identity."""

    parts: tuple[Part, ...]
    class_names: tuple[str, ...] = ()
    """A name for each number or one-hot column."""
    name_of_label: tuple[tuple[str, str], ...] = ()
    """Pairs of a label as the files have it and the name of its class."""
    snr_step: float | None = None
    """In dB. Each SNR is rounded to a multiple of it."""

    @classmethod
    def of_file(cls, file: str) -> Self:
        """One file whose arrays have the usual names."""
        return cls(parts=(Part(file=file),))

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(file for part in self.parts for file in part.files))

    @property
    def is_plain(self) -> bool:
        """Whether it says no more than the path of one file does."""
        return self == self.of_file(self.files[0])

    def with_files(self, renamed: Callable[[str], str]) -> Self:
        return self.model_copy(update={"parts": tuple(p.with_files(renamed) for p in self.parts)})
