"""Items in batches, loaded ahead of their use."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Loaded = TypeVar("Loaded")


def chunks(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def by_length(lengths: Sequence[int] | np.ndarray, size: int) -> list[np.ndarray]:
    """Positions, in batches that need little padding. Where the lengths are all alike, they stay in order."""
    return np.split(np.argsort(lengths, kind="stable"), range(size, len(lengths), size))


def prefetched(load: Callable[[Item], Loaded], items: Iterable[Item], workers: int) -> Iterator[Loaded]:
    """`map(load, items)`, with up to `workers` items loading ahead.

    Threads suffice, as Pillow and torch decode and resize without the interpreter lock.
    """
    if not workers:
        yield from map(load, items)
        return
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Loaded]] = deque()
        for item in items:
            pending.append(pool.submit(load, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
