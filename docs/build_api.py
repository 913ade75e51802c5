"""Build api.md from the docstrings of the public names. Run it with `make api`."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

PAGE = Path(__file__).with_name("api.md")
HEADER = """\
# API reference

<!-- Built from the docstrings by `make api`. Edit those, not this page. -->

`mlcc.train`, a `Run` and `mlcc.nn` need the `train` extra. The classes under Results are returned to you,
and need no import. [Metrics](metrics.md) defines the figures that they hold.
"""

RESULTS = [
    "mlcc.api.evaluation:EvaluationResult",
    "mlcc.api.comparison:ComparisonResult",
    "mlcc.api.sampling:EstimateResult",
    "mlcc.posthoc:Assessment",
    "mlcc.api.training:Run",
    "mlcc.data:Table",
    "mlcc.nn.model:Model",
]
EXTENDING = [
    *(f"mlcc.nn.{name}" for name in ("register_loss", "Loss", "Entries")),
    *(f"mlcc.nn.{name}" for name in ("register_head", "Head", "HeadShape", "LabelFacts", "Output")),
    *(f"mlcc.posthoc.{name}" for name in ("register_curve", "CurveFamily")),
]
# Methods that only torch, scikit-learn or mlcc itself calls.
INTERNAL = re.compile(
    r"DCLRLoss\.(compute|fill_state|[gs]et_extra_state)|Model\.encode|Table\.\w+"
    r"|\w+\.(first_labels|label_changes|scored|uncertainty)"
)


def exported(module: str, prefix: str = "") -> dict[str, Any]:
    names = sorted(import_module(module).__all__, key=str.lower)
    return {f"{module}.{name}": resolve_name(f"{module}:{name}") for name in names if name.startswith(prefix)}


def chapters() -> dict[str, dict[str, Any]]:
    """The public classes and functions by name, under each heading."""
    nn = exported("mlcc.nn")
    return {
        "Main names": exported("mlcc") | exported("mlcc.posthoc", "cross_fit"),
        "Plots": exported("mlcc.report", "plot_"),
        "For your own training loop": {key: each for key, each in nn.items() if key not in EXTENDING},
        "For your own loss, head or curve": {name: resolve_name(name) for name in EXTENDING},
        "Results": {path.partition(":")[2]: resolve_name(path) for path in RESULTS},
    }


def members(owner: Any) -> dict[str, Any]:
    """The public methods and properties that mlcc defines, inherited ones too. A function has none."""
    found = {}
    for base in reversed(getattr(owner, "__mro__", ())):
        for name, member in vars(base).items():
            member = getattr(member, "__func__", member)  # a class method's function
            is_public = not name.startswith("_") and not INTERNAL.fullmatch(f"{owner.__name__}.{name}")
            if base.__module__.startswith("mlcc.") and is_public:
                found[name] = member
    kinds = (property, cached_property)
    return {name: each for name, each in found.items() if inspect.isfunction(each) or isinstance(each, kinds)}


def callables(names: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each class and function, with a class's methods after it."""
    for name, thing in names.items():
        yield name, thing
        for member_name, member in members(thing).items():
            if inspect.isfunction(member):
                yield f"{name}.{member_name}", member


def attributes(thing: Any) -> list[tuple[str, str]]:
    """Those that the docstring lists, and the properties. A property's own docstring wins."""
    listed = {head.partition(" : ")[0]: (head, text) for head, text in entries(sections(thing), "Attributes")}
    for name, member in members(thing).items():
        if not inspect.isfunction(member):
            head, text = listed.get(name, (name, ""))
            listed[name] = head, " ".join((member.__doc__ or text).split())
    return list(listed.values())


def parameters(name: str, thing: Any) -> list[inspect.Parameter]:
    """Without annotations, since the docstrings say more. Nobody constructs a result or an error."""
    if inspect.isclass(thing) and (issubclass(thing, Exception) or not name.startswith("mlcc.")):
        return []
    given = inspect.signature(thing).parameters.values()
    return [each.replace(annotation=each.empty) for each in given if each.name not in ("self", "cls")]


def sections(thing: Any) -> dict[str, str]:
    """A numpydoc docstring's texts by heading. The opening text has the heading ""."""
    parts = ["", *re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(thing.__doc__ or ""), flags=re.M)]
    return {heading: text.strip() for heading, text in zip(parts[::2], parts[1::2], strict=True)}


def entries(texts: dict[str, str], heading: str) -> list[tuple[str, str]]:
    """Each line at the margin of a section, with the indented text below it."""
    found = re.findall(r"^(\S.*)((?:\n .*|\n$)*)", texts.get(heading, ""), re.M)
    return [(head, " ".join(body.split())) for head, body in found]


def bullet(head: str, description: str) -> str:
    names, _, kind = head.partition(" : ")
    return f"- `{names}`{f' ({kind})' if kind else ''}: {description}"


def describe(name: str, thing: Any) -> Iterator[str]:
    is_method = inspect.isfunction(thing) and "." in thing.__qualname__
    yield f"{'####' if is_method else '###'} {name}"
    given, texts = parameters(name, thing), sections(thing)
    if given or inspect.isfunction(thing):
        yield f"`{name.rpartition('.')[2]}{inspect.Signature(given)}`"
    yield texts[""]
    lists = {
        "Parameters": entries(texts, "Parameters") if given else [],
        "Attributes": attributes(thing),
        **{heading: entries(texts, heading) for heading in ("Returns", "Raises", "Warns")},
    }
    for heading, listed in lists.items():
        if listed:
            yield from (f"**{heading}**", "\n".join(bullet(*entry) for entry in listed))
    for heading, text in texts.items():
        if heading == "Examples":
            yield "```pycon\n" + re.sub(r" +# doctest:.*|<BLANKLINE>", "", text) + "\n```"
        elif heading and heading not in lists:
            yield from (f"**{heading}**", text)


def page() -> str:
    contents, body = [], []
    for heading, names in chapters().items():
        links = (f"[`{name}`](#{name.replace('.', '').lower()})" for name in names)
        contents.append(f"- {heading}: {', '.join(links)}")
        body += [f"## {heading}", *(block for pair in callables(names) for block in describe(*pair))]
    return "\n".join([HEADER, *contents, "", "\n\n".join(body), ""])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
