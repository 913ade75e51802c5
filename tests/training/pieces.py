"""Training that is stopped again and again within its epochs."""

import itertools
from contextlib import suppress

import pytest

import mlcc
from mlcc.training import loop


def train_in_pieces(data, out, checkpoints=5, **given):
    """Every step is saved, and Ctrl-C comes after each so many of those checkpoints, on all ranks at once."""
    save, counter = loop.Trainer._checkpoint, itertools.count(1)

    def save_and_stop(*arguments):
        save(*arguments)
        if next(counter) % checkpoints == 0:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(loop, "_MAX_SHARE_SPENT_SAVING", float("inf"))
        patch.setattr(loop.Trainer, "_checkpoint", save_and_stop)
        for _ in range(20):
            with suppress(KeyboardInterrupt):
                return mlcc.train(data, out, resume=True, **given)
    raise AssertionError("The run makes no progress.")
