"""The user's code that a study file names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from amccore.components import Component
from study.plugins.components import user_component
from study.plugins.loading import locate, users_line
from study.plugins.sources import version_of
from study.spec.document import Document, Key
from study.storage.plan import Code


def explained(error: BaseException) -> str:
    """The cause of an error in a user's code, with its line."""
    cause = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
    if any(word in cause.lower() for word in ("cuda", "nvidia")):
        cause += "; remove .cuda() and .to('cuda'), since amcstudy moves the network and its inputs"
    return cause + users_line(error)


class References:
    """Each `./file.py:name` or `package.module:name` is read once."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self.found: dict[str, Code] = {}
        """By the reference as it is written."""
        self.stored: dict[str, Code] = {}
        """What `Plan.code` is to hold."""

    @contextmanager
    def loading(self, key: Key, reference: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            raise self._document.error(
                key, f"cannot load {reference}: {explained(error)}"
            ) from None

    def code(self, key: Key, reference: str) -> Code:
        if reference not in self.found:
            with self.loading(key, reference):
                code = locate(reference, self._document.path.parent)
            # Tables know a user's file by its name alone.
            if any(each.name == code.name and each != code for each in self.found.values()):
                raise self._document.error(
                    key, f"two different files are called {code.path}; rename one"
                )
            self.found[reference] = code
        return self.found[reference]

    def component(self, kind: str, key: Key, reference: str) -> Component[Any]:
        code = self.code(key, reference)
        with self.loading(key, reference):
            return user_component(kind, code)

    def store(self, reference: str) -> str:
        """Returns its key in `Plan.code`."""
        code = self.found[reference]
        self.stored[name := f"{code.name}@{version_of(code)}"] = code
        return name
