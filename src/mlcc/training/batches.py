"""The feature cache still imports these from here."""

from mlcc.serving.batches import chunks, prefetched

__all__ = ["chunks", "prefetched"]
