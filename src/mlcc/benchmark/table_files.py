"""Tables laid out as the paper's Table I, a row for each method and the models side by side."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from matplotlib.figure import Figure

from mlcc.benchmark.plots import caption_lines
from mlcc.benchmark.tables import DAGGER, Column, ResultTable, Row
from mlcc.report.drawing import INK, MUTED, TEXT

_MAX_COLUMNS = 12  # as many columns of numbers as fit across a printed page


class Field(NamedTuple):
    text: str = ""
    style: str = "plain"  # or "best", "second", "published"
    within_noise: bool = False


class Block(NamedTuple):
    """As many models as fit side by side. Each line is a method, its seeds, and each model's columns."""

    models: list[str]
    lines: list[list[Field]]


def _blocks(table: ResultTable) -> Iterator[Block]:
    all_models, across = list(table.rows), max(_MAX_COLUMNS // len(table.columns), 1)
    for start in range(0, len(all_models), across):
        models, lines = all_models[start : start + across], []
        for method in table.methods:
            rows = [table.rows[model].get(method) for model in models]
            if not (seeds := sorted({len(row.runs) for row in rows if row})):
                continue
            places = [(row, column) for row in rows for column in table.columns]
            lines.append(
                [Field(method), Field("/".join(map(str, seeds))), *(_result_field(*each) for each in places)]
            )
            published = [row.published_text(column) if row else "" for row, column in places]
            if any(published):
                lines.append(
                    [Field(text, "published") if text else Field() for text in ("paper", "", *published)]
                )
        yield Block(models, lines)


def _result_field(row: Row | None, column: Column) -> Field:
    if row is None:
        return Field()
    entry = row.entries[column]
    return Field(row.text(column), {1: "best", 2: "second"}.get(entry.rank or 0, "plain"), entry.within_noise)


_MARKDOWN_STYLES = {"plain": "{}", "best": "**{}**", "second": "<ins>{}</ins>", "published": "*{}*"}


def as_markdown(title: str, tables: list[ResultTable]) -> str:
    def line(texts: list[str]) -> str:
        return f"| {' | '.join(texts)} |"

    def marked(field: Field) -> str:
        return ("≈ " if field.within_noise else "") + _MARKDOWN_STYLES[field.style].format(field.text)

    lines = [f"# {title}"]
    for table in tables:
        lines += ["", f"## {table.title}", "", table.caption("≈")]
        first, *others = (column.title for column in table.columns)
        for block in _blocks(table):
            header = [
                "method",
                "seeds",
                *(each for model in block.models for each in (f"{model}: {first}", *others)),
            ]
            lines += ["", line(header), line(["---"] + ["---:"] * (len(header) - 1))]
            lines += [line(list(map(marked, fields))) for fields in block.lines]
    return "\n".join(lines) + "\n"


_LATEX_STYLES = {
    "plain": "{}",
    "best": r"\textbf{{{}}}",
    "second": r"\underline{{{}}}",
    "published": r"\textit{{{}}}",
}
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"×": r"$\times$", "≈": r"$\approx$", DAGGER: r"$^\dagger$"}
)


def as_latex(tables: list[ResultTable]) -> str:
    def escaped(text: str) -> str:
        return text.translate(_LATEX_ESCAPES)

    def marked(field: Field) -> str:
        text = _LATEX_STYLES[field.style].format(escaped(field.text))
        return escaped("≈") + text if field.within_noise else text

    def line(texts: list[str]) -> str:
        return " & ".join(texts) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}."]
    for table in tables:
        width, caption = len(table.columns), escaped(f"{table.title}. {table.caption('≈')}")
        lines += [
            r"\begin{table*}",
            r"\centering\scriptsize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{caption}}}",
        ]
        for block in _blocks(table):
            count = len(block.models)
            lines += [
                rf"\begin{{tabular}}{{lr{'r' * width * count}}}",
                r"\toprule",
                line(
                    [
                        "",
                        "",
                        *(rf"\multicolumn{{{width}}}{{c}}{{{escaped(model)}}}" for model in block.models),
                    ]
                ),
                " ".join(rf"\cmidrule(lr){{{3 + at * width}-{2 + (at + 1) * width}}}" for at in range(count)),
                line(["method", "seeds", *[escaped(column.title) for column in table.columns] * count]),
                r"\midrule",
                *(line(list(map(marked, fields))) for fields in block.lines),
                r"\bottomrule",
                r"\end{tabular}\par\medskip",
            ]
        lines += [r"\end{table*}", ""]
    return "\n".join(lines)


_LINE_HEIGHT, _CHARACTER_WIDTH = 0.2, 0.085  # in inches


def as_figure(table: ResultTable, *, captioned: bool) -> Figure:
    """The table as a picture. The axes count inches to the right, and lines downwards."""
    blocks, titles = list(_blocks(table)), [column.title for column in table.columns]
    name_width = max(len(name) for name in ["method", *table.methods])
    widths = [
        name_width + len(" seeds"),
        *[1 + max(9, len(title)) for title in titles] * len(blocks[0].models),
    ]
    right_edges = [_CHARACTER_WIDTH * characters for characters in accumulate(widths)]
    width = right_edges[-1] + 0.1
    caption = caption_lines(table.title, table.caption("≈"), width) if captioned else []
    height = sum(len(block.lines) + 3 for block in blocks) + len(caption) + 0.5 * captioned
    figure = Figure((width + 0.1, height * _LINE_HEIGHT))
    ax = figure.add_axes((0, 0, 1, 1), xlim=(-0.1, width), ylim=(height, 0))
    ax.set_axis_off()

    def write(field: Field, x: float, y: float, align: str) -> None:
        published = field.style == "published"
        ax.text(
            x,
            y,
            ("≈ " if field.within_noise else "") + field.text,
            size=TEXT,
            ha=align,
            va="center",
            color=MUTED if published else INK,
            style="italic" if published else "normal",
            weight="bold" if field.style == "best" else "normal",
            parse_math=False,
        )
        if field.style == "second":
            ax.hlines(y + 0.33, x - 0.85 * _CHARACTER_WIDTH * len(field.text), x, INK, linewidth=0.6)

    top = 0.5
    for block in blocks:
        for at, model in enumerate(block.models):
            left, right = right_edges[at * len(titles)] + 0.2, right_edges[(at + 1) * len(titles)]
            write(Field(model, "best"), (left + right) / 2, top + 0.55, "center")
            ax.hlines(top + 1, left, right, INK, linewidth=0.4)
        header = list(map(Field, ["method", "seeds", *titles * len(block.models)]))
        for down, (name, *fields) in enumerate([header, *block.lines]):
            write(name, 0, top + down + 1.6, "left")
            for field, x in zip(fields, right_edges, strict=False):
                write(field, x, top + down + 1.6, "right")
        bottom = top + len(block.lines) + 2.2
        ax.hlines([top, top + 2.05, bottom], 0, right_edges[len(header) - 2], INK, linewidth=0.8)
        top = bottom + 0.8
    for down, line in enumerate(caption):
        write(Field(line), 0, top + down, "left")
    return figure
