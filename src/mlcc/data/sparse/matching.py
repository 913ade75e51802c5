"""Moved to `mlcc.data.clips`."""

from mlcc.data.clips import per_file

__all__ = ["per_file"]
