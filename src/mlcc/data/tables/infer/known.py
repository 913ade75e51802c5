"""What a known layout says of a sheet, as the flags that a user would otherwise have to give."""

from dataclasses import dataclass, replace

from mlcc.data.names import header_key
from mlcc.data.options import ReadOptions
from mlcc.data.tables.computed import add_end, add_path
from mlcc.data.tables.formats.sheet import Sheet
from mlcc.data.tables.layouts import KnownLayout, known_layout
from mlcc.data.tables.nested import first_leaves
from mlcc.errors import InputError


@dataclass(frozen=True)
class Known:
    options: ReadOptions
    layout: KnownLayout | None = None
    times: tuple[str, ...] | None = None  # the columns of a clip's start and end, where the layout names rows


def with_known_layout(sheet: Sheet, options: ReadOptions, *, truth: bool) -> Known:
    """A flag that names one of the sheet's columns overrules the layout. Others are for the other file."""
    columns = [*sheet.header, *{leaf.path for row in first_leaves(sheet) for leaf in row}]
    if (layout := known_layout(columns)) is None:
        return Known(options)
    spelled = {header_key(name): name for name in columns}

    def present(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(spelled[key] for key in map(header_key, names) if key in spelled)

    scored, score = present(layout.label)[:1], present(layout.score)[:1]
    labels = present(options.label_column) or (present(layout.truth)[:1] if truth else scored)
    if truth and scored and not labels:
        raise InputError(
            f"{sheet.source} is {layout.name}, with a model's labels in {scored[0]!r} and no true ones. If a "
            "column holds those, name it with --label-column."
        )
    ids = present(options.id)
    times: tuple[str, ...] | None = None
    if not ids:
        ids, times = present(layout.id)[:1], ()
        if ids and layout.folders:
            ids = (add_path(sheet, (*present(layout.folders), *ids)),)
        if layout.start:
            start = present(layout.start)[0]
            times = (start, add_end(sheet, start, present(layout.length)))
    # Beside the model's own labels its score stays in sight, so that they are not taken for true ones.
    needed = {*ids, *(times or ()), *labels, *(score if labels == scored or not truth else ())}
    needed |= set(present((*options.keep, *options.truth_column, *options.score_column)))
    own = (*layout.columns, *layout.id, *layout.start, *layout.label, *layout.score, *layout.truth)
    unused = [name for name in present((*own, *layout.unused)) if name not in needed]
    options = replace(
        options,
        id=ids,
        label_column=labels,
        score_column=options.score_column or (() if options.score_prefix else score),
        ignore=(*options.ignore, *unused),
        blank=options.blank or layout.blank,
    )
    return Known(options, layout, times)
