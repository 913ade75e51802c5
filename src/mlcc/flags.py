"""Flags and commands in messages. For a caller in Python, the flags become keywords."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# The flags that have a keyword of the same name. Any other is left as it is.
_SWITCHES = (
    "decisions|f1|header|logits|micro-f1|out-of-fold|overwrite|raw|resume|score-header|skip-bad-images|sparse"
    "|check|counts|known-only|overlap|seen"
)
_WITH_VALUES = (
    "after|backbone|blank|by|confidence|curve|device|embeddings|encoding|engine|group|hierarchy|id|ignore"
    "|images|label-column|list-separator|method|min-probability|miss-cost|model|names|out|per-label|precision"
    "|preset|recall|row-recall|score-column|score-prefix|score-sheet|sheet|specificity|split|teacher|text|top"
    "|train-labels|truth-column|truth-prefix|unknown|val|val-embeddings|val-split"
)
# Other words after a flag are taken for the rest of the sentence.
_WORDS = "absent|unknown|none|space|tab|cpu|cuda|torch|frozen|finetune|dclr|nll|ssgrl|attention|joint"
_COMMANDS = "apply|benchmark|calibrate|compare|estimate|evaluate|labels|predict|review|sample|suggest|train"
_QUOTED = r"""(?<!\w)(?:'[^'\n]*'|"[^"\n]*")(?!\w)"""
_ADVICE = re.compile(
    rf"""
    {_QUOTED} | `[^`]*` | mlcc\ (?:{_COMMANDS})\ .*?(?=[.,;]\ |$)  # users' text and whole commands stay
    | (?<![\w/-]) --(?P<no>no-|un(?=seen))?(?P<switch>{_SWITCHES}) (?![\w-])
    | (?<![\w/-]) --(?P<name>{_WITH_VALUES}) (?![\w-])
      (?: \ (?P<word>{_WORDS})\b
        | \ (?P<value>{_QUOTED} | [A-Z][A-Z]+\b | -?[0-9]+(?:\.[0-9]+)?\b) )?
    """,
    re.MULTILINE | re.VERBOSE,
)

_on_command_line = False  # not a context variable, since a command's threads raise errors too


@contextmanager
def command_line() -> Iterator[None]:
    """Within it, messages keep their flags."""
    global _on_command_line
    before, _on_command_line = _on_command_line, True
    try:
        yield
    finally:
        _on_command_line = before


def mlcc_command(*words: object) -> str:
    """Quoted for the shell."""
    return shlex.join(["mlcc", *map(str, words)])


def as_flags(keywords: dict[str, Any]) -> list[str]:
    words = []
    for name, given in keywords.items():
        flag = name.replace("_", "-")
        for value in given if isinstance(given, list) else [given]:
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            else:
                words += [f"--{flag}", value if isinstance(value, str) else str(value).removesuffix(".0")]
    return words


def typed(flag: str, *values: str) -> str:
    """A flag with its values, as the caller would type it: `--id a --id b`, or `id=['a', 'b']`."""
    if _on_command_line:
        return " ".join(f"{flag} {shlex.quote(value)}" for value in values)
    return f"{_keyword(flag)}={values[0] if len(values) == 1 else list(values)!r}"


def switched_off(flag: str) -> str:
    """`--no-group`, or `group=False`."""
    return flag.replace("--", "--no-", 1) if _on_command_line else f"{_keyword(flag)}=False"


def together(*flags: str) -> str:
    """Several flags or keywords that are to be given at once."""
    return (" " if _on_command_line else ", ").join(flags)


def for_the_caller(message: str) -> str:
    """In Python, `pass --blank absent` becomes `pass blank='absent'`."""
    return message if _on_command_line else _ADVICE.sub(_as_keyword, message)


def _as_keyword(match: re.Match[str]) -> str:
    if match["switch"]:
        return f"{_keyword(match['switch'])}={not match['no']}"
    if match["name"]:
        return f"{_keyword(match['name'])}={repr(match['word']) if match['word'] else match['value'] or ''}"
    return match[0]


def _keyword(flag: str) -> str:
    return flag.removeprefix("--").replace("-", "_")
