"""The errors that users meet, and the wording that messages share."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class InputError(ValueError):
    """Input that mlcc cannot use. The message names the place, the cause and what to do."""


class MissingExtraError(ImportError):
    """An optional part of mlcc is not installed."""


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if not find_spec(module)]:
        raise MissingExtraError(
            f"This needs mlcc[{extra}], as {', '.join(missing)} cannot be imported. "
            f"In a clone of mlcc, run: pip install '.[{extra}]'"
        )


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest choice; empty where none is near."""
    near = get_close_matches(name, list(choices), n=1)
    return f" Did you mean {near[0]!r}?" if near else ""


def check_choice(kind: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        offer = f"Choose from: {', '.join(choices)}." if choices else "There are none."
        raise InputError(f"Unknown {kind} {name!r}.{did_you_mean(name, choices)} {offer}")


def listed(names: Collection[str], most: int = 5) -> str:
    """The first few names, quoted, and how many more there are."""
    shown = ", ".join(repr(str(name)) for name in list(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def check_format_version(source: object, found: object, newest: int) -> None:
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{source} has no valid format_version, so mlcc did not write it.")
    if found > newest:
        raise InputError(
            f"{source} has format version {found}, and this mlcc reads up to version {newest}. Upgrade mlcc."
        )
