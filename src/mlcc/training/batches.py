"""The feature cache and the tagger still import these from here."""

from mlcc.serving.batches import by_length, chunks, prefetched

__all__ = ["by_length", "chunks", "prefetched"]
