"""Files and Python objects in, checked arrays out. The docs teach the two names that it offers."""

from mlcc.data.table import Table
from mlcc.data.writing import write_table

__all__ = ["Table", "write_table"]
