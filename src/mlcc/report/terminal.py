"""Plain text for a terminal or a log: no colour, and no markup that a label's name could trigger."""

import shutil
import textwrap
from collections.abc import Collection, Iterable, Sequence

from rich.cells import cell_len

from mlcc.console import printable
from mlcc.report.names import distinct_short_names
from mlcc.report.numbers import numeric_columns

_WIDEST_LINE = 100


def paragraphs(texts: Iterable[str]) -> str:
    width = min(shutil.get_terminal_size((_WIDEST_LINE, 0)).columns, _WIDEST_LINE)
    return "\n".join(textwrap.fill(printable(text), width, break_on_hyphens=False) for text in texts)


def table(rows: Sequence[Sequence[str]], *, prose: Collection[str] = ()) -> str:
    """The header first. Numbers are aligned to the right, and long cells are cut except under `prose`."""
    columns = []
    for cells, numeric in zip(zip(*rows, strict=True), numeric_columns(rows), strict=True):
        texts = list(map(printable, cells)) if cells[0] in prose else distinct_short_names(cells)
        width = max(map(cell_len, texts))
        texts.insert(1, "-" * width)
        pads = [" " * (width - cell_len(text)) for text in texts]
        columns.append([pad + text if numeric else text + pad for text, pad in zip(texts, pads, strict=True)])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
