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
    if without_labels := int((~present.any(axis=1)).sum()):
        lines.append(f"No label is present in {counted(without_labels, 'row')}.")
    if never := [label for label, count in zip(table.labels, positives, strict=True) if not count]:
        lines.append(f"Never present: {listed(never)}.")
    lines += ["", f"{'present':>9} {'share':>6} {'absent':>9} {'unknown':>9}  label"]
    for label, n_present, n_unknown in zip(table.labels, positives, unknowns, strict=True):
        known = len(table) - n_unknown
        share = f"{n_present / known:.1%}" if known else "-"
        name = " ".join(label.splitlines())
        lines.append(f"{n_present:>9,} {share:>6} {known - n_present:>9,} {n_unknown:>9,}  {name}")
    return lines


def describe_images(paths: list[Path], bad: dict[int, str]) -> list[str]:
    if not bad:
        return [f"Images: all {len(paths):,} found and readable."]
    if list(bad.values()) == ["missing"] * len(paths):
        return [f"Images: none found, such as {paths[0]}. To train or predict, pass --images DIR."]
    lines = [f"Images: {len(bad):,} of {len(paths):,} missing or unreadable."]
    return lines + [f"  {paths[row]}: {cause}" for row, cause in bad.items()]
