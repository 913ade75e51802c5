"""DCLR's fast forms beside the plain ones, and what DCLR adds to a training step.

Run from the repository's root: python -m benchmarks.dclr_speed
"""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn.functional import normalize
from torch.profiler import profile

from benchmarks.steps import random_batch, trainer_for
from benchmarks.timing import median_seconds, peak_bytes, timed
from mlcc.nn import DCLRLoss
from mlcc.nn.dclr.memory import InstanceBank, Level, find_positives
from mlcc.nn.dclr.method import level_targets
from mlcc.nn.heads.semantic_attention import SemanticAttention
from tests.nn.plain import UnfoldedAttention, full_product_targets


def peak_megabytes(work: Callable[[], Any]) -> float:
    """Of tensors, from the allocator's own record."""
    with profile(profile_memory=True) as record:
        work()
    events = [event for event in record.profiler.kineto_results.events() if event.name() == "[memory]"]
    return np.cumsum([event.nbytes() for event in sorted(events, key=lambda e: e.start_ns())]).max() / 1e6


def soft_targets() -> None:
    bank, everything = InstanceBank(80, 2048, 100), find_positives(torch.ones(100, 80, dtype=torch.bool))
    bank.add(normalize(torch.randn(8000, 2048)), everything)
    units, y = normalize(torch.randn(16, 80, 2048), dim=-1), random_batch(16, 80, 1).y

    def fast(update: bool = True) -> torch.Tensor:
        at = find_positives(y == 1)
        positives = units[at.images, at.labels]
        if update:
            bank.add(positives, at)
        return level_targets(positives, at, y, ~y.isnan(), Level(bank.sums, bank.sizes, 10), 0.05)

    def full() -> torch.Tensor:
        return full_product_targets(units, y, stored, torch.ones(80, 100, dtype=torch.bool))

    stored = bank.entries[:, :100].clone()
    torch.testing.assert_close(fast(update=False), full())
    [plain] = median_seconds(full, repeats=3)
    [alone] = median_seconds(lambda: fast(update=False), repeats=200)
    [updating] = median_seconds(fast, repeats=200)
    print(
        f"Soft targets: {plain * 1e3:.0f} ms for the full product, {alone * 1e3:.2f} ms fast "
        f"({plain / alone:.0f}×), {updating * 1e3:.2f} ms with the bank's update ({plain / updating:.0f}×)"
    )


def attention() -> None:
    folded = SemanticAttention(2048, 300, 1024)
    unfolded, cells, vectors = UnfoldedAttention(folded), torch.randn(16, 49, 2048), torch.randn(80, 300)
    cells.requires_grad_()
    torch.testing.assert_close(folded(cells, vectors), unfolded(cells, vectors))
    steps = [lambda form=form: form(cells, vectors)[0].sum().backward() for form in (unfolded, folded)]
    (plain, fast), (plain_peak, fast_peak) = median_seconds(*steps, repeats=3), map(peak_megabytes, steps)
    print(
        f"Semantic attention: {plain:.2f} s unfolded, {fast:.2f} s folded ({plain / fast:.1f}×); "
        f"{plain_peak:.0f} MB and {fast_peak:.0f} MB ({fast_peak / plain_peak:.2f})"
    )


def paper_step(batch_size: int = 4) -> None:
    """Whole steps vary by more than DCLR costs, so its loss is also timed alone, at batch 16."""
    batch = random_batch(batch_size, 80, 448)
    trainers = [trainer_for(80, preset="paper", method=method) for method in ("nll", "dclr")]
    steps = [lambda trainer=trainer: trainer.step(batch, 0.4) for trainer in trainers]
    for step in steps:  # the first also makes the optimiser's state
        step()
    nll, dclr = median_seconds(*steps, repeats=3)
    print(f"Paper step, batch {batch_size}: nll {nll:.2f} s, dclr {dclr:.2f} s ({dclr / nll - 1:+.1%})")

    loss, y = DCLRLoss(80, 2048, 1000, warmup=0), random_batch(16, 80, 1).y
    logits, features = torch.randn(16, 80, requires_grad=True), torch.randn(16, 80, 2048, requires_grad=True)
    [alone] = median_seconds(lambda: loss(logits, y, features).backward(), repeats=5)
    print(f"DCLR's loss alone: {alone:.2f} s, {alone / (nll * 16 / batch_size):.1%} of 16 images' step")


def checkpointing(batch_size: int = 4) -> None:
    """What a step allocates beside the weights and the optimiser's state, and its processor time."""
    batch, figures = random_batch(batch_size, 80, 448), []
    for on in (False, True):
        step = partial(trainer_for(80, preset="paper", activation_checkpointing=on).step, batch, 0.4)
        step()  # the first also makes the optimiser's state
        figures.append((peak_megabytes(step), timed(step, 3, cpu=True)[0]))
    (plain_peak, plain_time), (peak, time) = figures
    print(
        f"Activation checkpointing, paper step, batch {batch_size}: {peak:.0f} MB in place of "
        f"{plain_peak:.0f} MB ({peak / plain_peak:.2f}), in {time / plain_time:.2f} of the time"
    )


def many_labels() -> None:
    for model in ("ssgrl", "attention"):
        trainer = trainer_for(500, model=model, method="dclr", backbone="facebook/dinov2-small")
        with torch.no_grad():
            batch = random_batch(32, 500, 224)
            batch = batch._replace(inputs=trainer.task.model.encode(batch.inputs))
        for _ in range(2):
            trainer.step(batch, 0.4)
    peak = peak_bytes() / 2**30
    print(f"DCLR at 500 labels, batch 32, narrow ssgrl and attention: peak {peak:.1f} GB for the process")


if __name__ == "__main__":
    torch.manual_seed(0)
    if sys.argv[1:] == ["memory"]:
        many_labels()
    else:
        subprocess.run([sys.executable, "-m", "benchmarks.dclr_speed", "memory"], check=True)
        soft_targets()
        attention()
        paper_step()
        checkpointing()
