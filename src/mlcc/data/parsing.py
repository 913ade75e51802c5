"""Text, JSON and XML from files, within the limits."""

import gzip
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element

from mlcc.data import limits
from mlcc.errors import InputError

_UNICODE = ["utf_8", "utf_16", "utf_32"]
_SAMPLE_BYTES = 2 * 1024**2
_ASSUMED_ENCODING = "cp1252"


@contextmanager
def parsing(path: object, kind: str) -> Iterator[None]:
    """Turn whatever a parser raises on a damaged or foreign file into an InputError."""
    try:
        yield
    except (InputError, ImportError, MemoryError, PermissionError):
        raise
    except RecursionError:
        raise _too_deep(path) from None
    except UnicodeError:
        raise InputError(
            f"{path} is not text in the encoding that it was read in. Name its own with --encoding NAME, "
            "or save it as UTF-8."
        ) from None
    except Exception as error:
        cause = f"an entry lacks {error}" if isinstance(error, KeyError) else str(error)[:300]
        cause = " ".join(cause.split()).rstrip(".")
        raise InputError(f"{path} cannot be read as {kind}: {cause}. Export it again.") from None


def _too_deep(path: object) -> InputError:
    return InputError(f"{path} is nested more than {limits.NESTING} levels deep, which mlcc does not read.")


def text_encoding(path: Path, given: str | None = None) -> str:
    """Return the encoding to read a file in. Only Unicode can be detected: any other is given or assumed."""
    from charset_normalizer import from_bytes

    with _open(path, "rb") as file:
        sample = bytearray(file.read(_SAMPLE_BYTES))
        while sample[-1:] >= b"\x80" and len(sample) < 2 * _SAMPLE_BYTES and (more := file.read(4)):
            sample += more  # do not end inside a character
    if given and sample.isascii() and (b"\0" in sample or "a".encode(given) == b"a"):
        return given
    # Given Windows-1252 to choose from too, the library takes some short UTF-8 for it.
    match = from_bytes(bytes(sample), cp_isolation=_UNICODE, threshold=inf, preemptive_behaviour=False).best()
    return (given or _ASSUMED_ENCODING) if match is None else match.encoding.replace("utf_8", "utf_8_sig")


def assumed_encoding(path: Path, given: str | None) -> str | None:
    """The encoding of a text file that is not Unicode, where nobody named one."""
    with parsing(path, "text"):
        return "Windows-1252" if not given and text_encoding(path) == _ASSUMED_ENCODING else None


def open_text(path: Path, encoding: str | None = None) -> IO[str]:
    return _open(path, "rt", encoding=text_encoding(path, encoding))


def _open(path: Path, mode: str, **how: Any) -> IO[Any]:
    opener: Callable[..., IO[Any]] = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, **how)


def numbered_lines(path: Path, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped."""
    with parsing(path, "text"), open_text(path, encoding) as file:
        for number, line in enumerate(iter(lambda: file.readline(limits.LINE_CHARACTERS + 1), ""), 1):
            limits.check_limit(path, len(line), limits.LINE_CHARACTERS, "characters in one line")
            if line := line.strip():
                yield number, line


def read_json_lines(path: Path, encoding: str | None = None) -> Iterator[Any]:
    for number, line in numbered_lines(path, encoding):
        try:
            record = json.loads(line)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {number:,} is not JSON: {error.msg}. Mend or delete it."
            ) from None
        if line.count("[") + line.count("{") > limits.NESTING:
            check_nesting(path, record)
        yield record


def read_text(path: Path, encoding: str | None = None) -> str:
    limits.check_limit(path, path.stat().st_size, limits.DOCUMENT_BYTES, "bytes")
    with parsing(path, "text"), open_text(path, encoding) as file:
        return file.read()


def read_json(path: Path, encoding: str | None = None, *, drop: tuple[str, ...] = ()) -> Any:
    """Parse a JSON file. Keys in `drop` are discarded at once, since outlines are most of a COCO file."""

    def pruned(entry: dict[str, Any]) -> dict[str, Any]:
        for key in drop:
            entry.pop(key, None)
        return entry

    with parsing(path, "JSON"):
        try:
            document = json.loads(read_text(path, encoding), object_hook=pruned)
        except json.JSONDecodeError as error:
            if error.msg == "Extra data" and error.lineno > 1:
                raise InputError(
                    f"{path} holds several JSON values. For JSON Lines, name it .jsonl."
                ) from None
            raise
    check_nesting(path, document)
    return document


def check_nesting(path: Path, document: Any) -> None:
    level: list[Any] = [[document]]
    for _ in range(limits.NESTING + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return
    raise _too_deep(path)


def read_xml(path: Path) -> Element:
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import iterparse

    limits.check_limit(path, path.stat().st_size, limits.DOCUMENT_BYTES, "bytes")
    depth = 0
    with parsing(path, "XML"), path.open("rb") as file:
        try:
            events = iterparse(file, events=("start", "end"))
            for event, _ in events:
                depth += 1 if event == "start" else -1
                if depth > limits.NESTING:
                    raise _too_deep(path)
        except DefusedXmlException:
            raise InputError(f"{path} defines XML entities, which mlcc never expands. Remove them.") from None
    root: Element = events.root
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # no format that mlcc reads depends on namespaces
    return root
