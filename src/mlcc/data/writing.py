"""Tables out: an id column, then a column per label."""

import csv
from collections.abc import Iterable
from pathlib import Path

from mlcc.data.table import Table
from mlcc.errors import InputError
from mlcc.files import atomic_path


def check_table_path(path: str | Path) -> None:
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{path}: a table's name must end in .csv or .parquet.")


def write_table(path: str | Path, table: Table) -> None:
    write_tables(path, [table])


def write_tables(path: str | Path, chunks: Iterable[Table]) -> None:
    check_table_path(path)
    with atomic_path(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        for index, table in enumerate(chunks):
            if not index:
                writer.writerow([table.id_column, *table.labels])
            for key, row in zip(table.ids or range(len(table)), table.values.tolist(), strict=True):
                writer.writerow([key, *("" if value != value else value for value in row)])
