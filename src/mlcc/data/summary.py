"""What was read from a file of labels, in plain text."""

from pathlib import Path

import numpy as np

from mlcc.data.names import counted
from mlcc.data.table import Table
from mlcc.errors import listed


def describe_labels(table: Table) -> list[str]:
    present, unknown = table.values == 1, np.isnan(table.values)
    positives, unknowns = present.sum(axis=0), unknown.sum(axis=0)
    lines = [
        f"{counted(len(table), 'row')}, {counted(len(table.labels), 'label')}: {positives.sum():,} present "
        f"({positives.sum() / len(table):.2f} a row), {unknowns.sum():,} unknown."
    ]
    if bare := int((~present.any(axis=1)).sum()):
        lines.append(f"No label is present in {counted(bare, 'row')}.")
    if never := [label for label, count in zip(table.labels, positives, strict=True) if not count]:
        lines.append(f"Never present: {listed(never)}.")
    lines += ["", f"{'present':>9} {'share':>6} {'absent':>9} {'unknown':>9}  label"]
    for label, yes, open_ in zip(table.labels, positives, unknowns, strict=True):
        known = len(table) - open_
        share = f"{yes / known:.1%}" if known else "-"
        lines.append(f"{yes:>9,} {share:>6} {known - yes:>9,} {open_:>9,}  {' '.join(label.splitlines())}")
    return lines


def describe_images(paths: list[Path], bad: dict[int, str]) -> list[str]:
    if not bad:
        return [f"Images: all {len(paths):,} found and readable."]
    if list(bad.values()) == ["missing"] * len(paths):
        return [f"Images: none found, such as {paths[0]}. To train or predict, pass --images DIR."]
    lines = [f"Images: {len(bad):,} of {len(paths):,} missing or unreadable."]
    return lines + [f"  {paths[row]}: {cause}" for row, cause in bad.items()]
