"""Losses, heads and curves from outside the package: their tables, and importing the modules that fill them.

Only a command line or a grid names a module. A run or a calibrator holds a name to look up, and no more.
"""

import re
import sys
from collections.abc import Iterable
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any, TypeVar

from mlcc.errors import InputError, first_line

NAME_PATTERN = r"^\w[\w.+=-]*$"  # names become folders
_HOW = "`mlcc --plugin FILE.py COMMAND ...`, `plugins` in a grid, or an import in Python"

Entry = TypeVar("Entry")


class NotRegisteredError(InputError):
    """A run or a calibrator needs what no module has registered, or has registered differently."""


class Registry(dict[str, Entry]):
    """What mlcc brings, by name, and what outside modules add."""

    hint = f"For one of your own, load its module first: {_HOW}."  # for `check_choice`

    def __init__(self, kind: str, built_in: dict[str, Entry]) -> None:
        super().__init__(built_in)
        self._kind, self._own = kind, set(built_in)
        self._origins: dict[str, str] = {}

    def with_names(self, *others: str) -> "Registry[None]":
        """For a choice among these and the others."""
        return Registry(self._kind, dict.fromkeys([*self, *others]))

    def is_outside(self, name: str) -> bool:
        return name not in self._own

    def check_name(self, name: Any) -> None:
        if not isinstance(name, str) or not re.fullmatch(NAME_PATTERN, name):
            raise InputError(
                f"A {self._kind} is registered under a name such as 'my-{self._kind}', not {name!r}."
            )
        if not self.is_outside(name):
            raise InputError(f"mlcc has a {self._kind} called {name!r} already. Choose another name.")

    def add(self, name: str, entry: Entry, made_by: Any, base: type) -> None:
        """`made_by` is the user's class. It may come again, as when a notebook's cell is run twice."""
        if not (isinstance(made_by, type) and issubclass(made_by, base)):
            raise InputError(
                f"The {self._kind} {name!r} must be a subclass of {base.__name__}, not {made_by!r}."
            )
        origin = f"{made_by.__module__}.{made_by.__qualname__}"
        if name in self and self._origins.get(name, origin) != origin:
            raise InputError(
                f"{self._origins[name]} is the {self._kind} {name!r} already, so {origin} cannot be."
            )
        self[name], self._origins[name] = entry, origin

    def missing(self, source: object, name: str, why: str = "") -> NotRegisteredError:
        return NotRegisteredError(
            f"{source} needs the {self._kind} {name!r}{why}, which is not registered. Load the module that "
            f"registers it: {_HOW}. If a newer mlcc brings it, upgrade."
        )

    def changed(self, source: object, name: str, cause: str) -> NotRegisteredError:
        return NotRegisteredError(
            f"{source} does not fit what is registered as the {self._kind} {name!r}: {cause}. "
            "Load the version that made it."
        )


def import_plugins(plugins: Iterable[str], folder: Path = Path()) -> None:
    """Each is a module's name, or the path of a Python file from `folder`."""
    for plugin in plugins:
        if plugin.endswith(".py"):
            _import_file((folder / Path(plugin).expanduser()).resolve())
        elif all(map(str.isidentifier, plugin.split("."))):
            _import(plugin)
        else:
            raise InputError(
                f"The plug-in {plugin!r} is neither a module's name nor a file that ends in .py."
            )


def _import_file(path: Path) -> None:
    """Under its own name, so that it can import its neighbours, and is not run again by a later import."""
    if not path.is_file():
        raise InputError(f"The plug-in {path} does not exist.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # last, so that its neighbours hide no installed module
    invalidate_caches()
    found = None if "." in path.stem else getattr(_import(path.stem), "__file__", None)
    if found is None or Path(found).resolve() != path:
        raise InputError(f"The plug-in {path} cannot be imported as {path.stem!r}. Rename the file.")


def _import(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"The plug-in {name!r} cannot be imported: {first_line(error)}. Install that, or for a file of "
            "your own give its path, ending in .py."
        ) from error
