"""The sections that several kinds of page have."""

from collections.abc import Sequence

from mlcc.metrics.bins import Reliability
from mlcc.report import tables
from mlcc.report.label_table import LabelTable
from mlcc.report.page import Panel, Section, Widget
from mlcc.report.thumbnails import Thumbnails


def reliability(
    diagrams: Sequence[Panel], bins: Reliability | None = None, entries: str = "entries"
) -> Section:
    return Section(
        "Do the probabilities come true?",
        f"Of the {entries} scored 80%, about 80% should be true: honest scores lie on the dashed line. The "
        "band is a 95% interval, and the number on top counts each bin’s entries.",
        panels=diagrams,
        parts=[] if bins is None else [Section("The bins as numbers", table=tables.bins(bins), folded=True)],
        anchor="reliability",
        link="Reliability",
    )


def labels(
    title: str,
    text: str,
    table: LabelTable,
    *,
    hint: str = "Select a heading to sort, or a label for its own view.",
    panels: Sequence[Panel] = (),
) -> Section:
    return Section(title, text, panels=panels, hint=hint, labels=table, anchor="every-label", link="Labels")


def mistakes(thumbnails: Thumbnails | None) -> Section:
    outline = " The outline shows where the model looked most." if thumbnails and thumbnails.attention else ""
    return Section(
        "The most confident mistakes",
        "These rows are worth a look: where a good model is this sure, the true label may be what is wrong. "
        f"Each label’s view has its own.{outline}",
        widget=Widget("mistakes.html"),
        anchor="mistakes",
        link="Mistakes",
    )
