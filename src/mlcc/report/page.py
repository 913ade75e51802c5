"""One HTML file that needs no network: its parts, and the templates that lay them out."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from mlcc import __version__
from mlcc.console import printable
from mlcc.report import names, numbers
from mlcc.report.answer import Answer
from mlcc.report.drawing import HALF_WIDTH
from mlcc.report.svg import inline_svg

if TYPE_CHECKING:
    from jinja2 import Environment
    from markupsafe import Markup
    from matplotlib.figure import Figure

    from mlcc.report.label_table import LabelTable

_RIGHT_TO_LEFT_NAME = re.compile(f"{names.LEFT_TO_RIGHT}(.*?){names.LEFT_TO_RIGHT}")
_LABEL = re.compile(f"{names.LABEL_START}(.*?){names.LABEL_END}")
_LABEL_ELEMENT = re.compile('<bdi class="name">([^<]*)</bdi>')
_SECTION = re.compile('<section id="([^"]+)" aria-label="([^"]+)"')
_CHARACTERS_ON_A_PHONE = 44
_LONGEST_UNBROKEN = 14  # a longer word may break anywhere


class Panel(NamedTuple):
    """A figure that is narrow enough for a phone, and takes the page's colours."""

    figure: "Figure"
    alt: str
    heading: str = ""
    caption: str = ""
    starts_row: bool = False

    @property
    def is_small(self) -> bool:
        return self.figure.get_figwidth() <= HALF_WIDTH


class Tile(NamedTuple):
    """A headline figure."""

    name: str
    figure: str
    detail: str
    mood: str = ""  # "fine", "fault" or "unsure", where the figure can be judged
    cue: str = ""  # that judgement in a word or two, for those who do not see its colour


class Widget(NamedTuple):
    """A part of a page that has a template of its own."""

    template: str
    data: Any = None
    script: str = ""  # it runs after those of the label table


@dataclass(frozen=True)
class Section:
    """A part of a report. All text is plain; an empty line in `text` starts a paragraph."""

    title: str = ""
    text: str = ""
    figure: "Figure | None" = None  # of any size, in its own colours
    table: Sequence[Sequence[Any]] | None = None  # the header first
    panels: Sequence[Panel] = ()
    link: str | None = ""  # its name among the links at the top, if not its title; None for no link
    note: str = ""  # shown at the end of the section
    detail: bool = False  # whether the terminal shows it only with --verbose

    # Only a page shows these.
    anchor: str = ""  # its id
    hint: str = ""  # follows the text where scripts run
    table_style: str = ""
    opening: "Opening | None" = None  # for a second answer on one page
    widget: Widget | None = None
    labels: "LabelTable | None" = None
    parts: Sequence["Section"] = ()  # further tables, each with a title
    side_by_side: bool = False  # whether its parts stand next to each other
    folded: bool = False  # whether a part shows only its title until that is selected

    @property
    def paragraphs(self) -> list[str]:
        return [paragraph for paragraph in self.text.split("\n\n") if paragraph]


@dataclass(frozen=True)
class Opening:
    """What a report starts with. As text, its notes and its next step come last."""

    answer: Answer
    scope: str = ""
    lead: str = ""
    command: str = ""  # for the answer's next step
    tiles: Sequence[Tile] = ()
    beside: Panel | None = None
    table: Sequence[Sequence[str]] | None = None
    panels: Sequence[Panel] = ()
    notes: Sequence[str] = ()


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def _text(value: object) -> "Markup":
    """Escape a text for an element's content, and isolate labels and right-to-left names in <bdi>."""
    from markupsafe import Markup, escape

    # Splitting at a group leaves the prose at even places and the labels at odd ones.
    parts = [str(escape(printable(part))) for part in _LABEL.split(str(value))]
    parts[1::2] = (f'<bdi class="name">{label}</bdi>' for label in parts[1::2])
    return Markup(_RIGHT_TO_LEFT_NAME.sub(r"<bdi>\1</bdi>", "".join(parts)))


def _link_labels(content: "Markup", addresses: dict[str, str]) -> "Markup":
    """Link each label that a sentence names to its view. `addresses` are keyed by the names as shown."""
    from markupsafe import Markup

    def link(found: re.Match[str]) -> str:
        address = addresses.get(html.unescape(found[1]))
        return found[0] if address is None else f'<a href="{address}">{found[0]}</a>'

    return Markup(_LABEL_ELEMENT.sub(link, str(content)))


def _plain(value: object) -> str:
    """Drop the marks around labels, for an attribute, which can hold no element."""
    return "".join(map(printable, _LABEL.split(str(value))))


def _addresses(views: dict[str, Any]) -> dict[str, str]:
    return {names.one_line(view["name"]): address for address, view in views["labels"].items()}


def _too_wide_for_a_phone(rows: Sequence[Sequence[object]]) -> bool:
    """Whether a table is too wide for a phone even with every cell wrapped after each word."""
    widths: dict[int, int] = {}
    for row in rows:
        for column, cell in enumerate(row):
            longest = min(_LONGEST_UNBROKEN, max(map(len, str(cell).split()), default=0))
            widths[column] = max(widths.get(column, 0), longest)
    return sum(widths.values()) + len(widths) > _CHARACTERS_ON_A_PHONE


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("mlcc.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["version"] = __version__
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.tests["labels"] = lambda cell: isinstance(cell, names.Labels)
    environment.tests["unbroken"] = lambda cell: any(
        len(word) > _LONGEST_UNBROKEN for word in str(cell).split()
    )
    environment.filters.update(
        thousands="{:,}".format,
        printable=_plain,
        link_labels=_link_labels,
        addresses=_addresses,
        text=_text,
        label_url=names.label_url,
        shortened_id=names.shortened_id,
        svg=inline_svg,
        numeric_columns=numbers.numeric_columns,
        too_wide_for_a_phone=_too_wide_for_a_phone,
        sections_in=_SECTION.findall,
    )
    return environment
