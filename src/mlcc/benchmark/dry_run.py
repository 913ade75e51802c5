"""A grid's runs and what they will cost, with nothing written to its folder."""

import json
import shutil
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlcc.training  # noqa: F401  (names the missing extra before its modules fail to import)

# isort: split
import torch
from rich.filesize import decimal

from mlcc.benchmark.cells import StoredCell, cause_of
from mlcc.benchmark.grid import Cell
from mlcc.benchmark.options import Options
from mlcc.benchmark.plan import Plan
from mlcc.benchmark.trial import Cost, Trials
from mlcc.console import note, printable, silenced, warn
from mlcc.data.names import counted
from mlcc.errors import InputError
from mlcc.files import cache_root
from mlcc.nn.methods import METHODS
from mlcc.report import terminal
from mlcc.report.numbers import UNDEFINED
from mlcc.training.devices import Devices

_ESTIMATE_CAVEAT = (
    "This is rough: allow from half to twice the time. It rests on a few steps of each kind of run, with the "
    "machine as busy as it is now. It leaves out the tables at the end, and counts a begun run in full."
)


def estimate_grid(options: Options, out: Path | None, show: Callable[[str], None]) -> int:
    """Give `show` each part of the text once it is known. Return the number of cells that would fail."""
    with TemporaryDirectory(prefix="mlcc-dry-run-") as name:
        scratch = Path(name)
        plan = Plan(options, out or scratch / "out")
        devices, start = Devices.join(options.device), time.perf_counter()
        reported = plan.cells(compose_in=scratch)
        plan.subjects(reported)  # to refuse a wrong name
        stored = {cell: reported[cell] for cell in plan.to_run}
        reading = time.perf_counter() - start
        show(_data_sets(stored.values()) + "\n")
        estimate = Estimate(devices, scratch)
        for each in stored.values():
            if not each.done:
                estimate.add(each)
    show(_runs(stored.values(), estimate) + "\n")
    done, failing = sum(each.done for each in stored.values()), len(estimate.failures)
    states = [f"{done} done", f"{len(stored) - done - failing} waiting"]
    if failing:
        states.append(f"{failing} would fail")
    lines = [f"{counted(len(stored), 'run')}: {', '.join(states)}."]
    if estimate.costs:
        lines += [*_totals(estimate, reading, devices.device), _ESTIMATE_CAVEAT]
    show(terminal.paragraphs(lines))
    for cause in dict.fromkeys(estimate.failures.values()):
        cells = [cell for cell, own in estimate.failures.items() if own == cause]
        show(printable(f"{counted(len(cells), 'run')} would fail, such as {cells[0]}: {cause}"))
    _warn_of_full_disks([(out or Path(), estimate.disk_bytes), (cache_root(), estimate.trials.cache_bytes)])
    return len(estimate.failures)


class Estimate:
    """The costs of a grid's runs. One timed trial stands for all the runs of a kind."""

    def __init__(self, devices: Devices, scratch: Path) -> None:
        self.trials, self._scratch = Trials(devices), scratch
        self.costs: dict[Cell, list[Cost]] = {}  # one for each candidate
        self.failures: dict[Cell, str] = {}
        self._trial_results: dict[str, tuple[Path, Cost] | str] = {}  # a string is the cause of a failure

    def add(self, each: StoredCell) -> None:
        try:
            self.costs[each.cell] = [self._trial(each, given)[1] for given in each.settings]
        except InputError as error:
            self.failures[each.cell] = str(error)

    @property
    def all_costs(self) -> list[Cost]:
        return [cost for costs in self.costs.values() for cost in costs]

    @property
    def disk_bytes(self) -> int:
        """The most disk in use at once.

        A checkpoint is deleted when its run ends, but two exist while one is being written.
        """
        checkpoint = max((cost.checkpoint_bytes for cost in self.all_costs), default=0)
        return sum(cost.kept_bytes for cost in self.all_costs) + 2 * checkpoint

    def _trial(self, each: StoredCell, given: dict[str, Any]) -> tuple[Path, Cost]:
        teacher = self._trial(each.teacher, each.teacher.settings[0]) if each.teacher else None
        # Of our methods only DCLR adds work that matters beside the model's. One from outside may fail.
        needs_own_trial = given["method"] == "dclr" or METHODS.is_outside(given["method"])
        kind = given | {"seed": None, "options": None, "method": given["method"] if needs_own_trial else ""}
        key = json.dumps([each.cell.dataset, kind, teacher and teacher[0].name], sort_keys=True)
        if key not in self._trial_results:
            note(f"Timing {each.cell} and the runs like it.")
            folder = self._scratch / f"trial-{len(self._trial_results)}"
            try:
                with silenced():
                    self._trial_results[key] = folder, self.trials.measure(given, each.split, folder, teacher)
            except Exception as error:  # as in the real run, it must not cost the other cells
                self._trial_results[key] = cause_of(error)
            if teacher or not needs_own_trial:  # no later trial will learn from it
                shutil.rmtree(folder, ignore_errors=True)
        if isinstance(tried := self._trial_results[key], str):
            raise InputError(tried)
        return tried


def _data_sets(cells: Iterable[StoredCell]) -> str:
    splits = {each.cell.dataset: each.split for each in cells}
    rows = [
        [name, f"{len(train):,}", f"{len(test):,}", f"{len(train.labels):,}"]
        for name, (train, test) in splits.items()
    ]
    return terminal.table([["data set", "rows to train and hold out", "rows to test", "labels"], *rows])


def _runs(cells: Iterable[StoredCell], estimate: Estimate) -> str:
    on_gpu = any(cost.gpu_bytes for cost in estimate.all_costs)
    rows = [["data set", "model", "method", "seed", "state", "a step", "time", "disk", "GPU memory"]]
    for each in cells:
        pending_state = "would fail" if each.cell in estimate.failures else "waiting"
        state = "done" if each.done else pending_state
        figures = [UNDEFINED] * 4
        if costs := estimate.costs.get(each.cell):
            figures = [
                f"{1000 * costs[0].step_seconds:,.0f} ms",
                _duration(sum(cost.seconds for cost in costs)),
                decimal(sum(cost.kept_bytes for cost in costs)),
                decimal(costs[0].gpu_bytes or 0),
            ]
        rows.append([*map(str, each.cell), state, *figures])
    return terminal.table(rows if on_gpu else [row[:-1] for row in rows])


def _totals(estimate: Estimate, reading: float, device: torch.device) -> list[str]:
    trials, costs = estimate.trials, estimate.all_costs
    seconds = reading + trials.extraction_seconds + sum(cost.seconds for cost in costs)
    where = f"the CPU, with {counted(torch.get_num_threads(), 'thread')}" if device.type == "cpu" else device
    extracting = cached = ""
    if trials.cache_bytes:
        extracting = f", of which {_duration(trials.extraction_seconds)} to extract features"
        cached = f", and {decimal(trials.cache_bytes)} in {cache_root()}"
    memory = [f"about {decimal(peak)} of main memory"] if (peak := _peak_main_memory()) else []
    if gpu := max(cost.gpu_bytes or 0 for cost in costs):
        card = torch.cuda.get_device_properties(device)
        where = card.name
        memory.append(f"about {decimal(gpu)} of the GPU's {decimal(card.total_memory)}")
    return [
        f"Time: about {_duration(seconds)} on {where}{extracting}.",
        f"Memory: {', and '.join(memory) or 'not measured on this system'}.",
        f"Disk: up to {decimal(estimate.disk_bytes)} in --out{cached}.",
    ]


def _peak_main_memory() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _warn_of_full_disks(needs: list[tuple[Path, int]]) -> None:
    by_disk: dict[int, tuple[Path, int]] = {}
    for folder, size in needs:
        nearest = next(each for each in (folder.resolve(), *folder.resolve().parents) if each.exists())
        place, before = by_disk.get(nearest.stat().st_dev, (nearest, 0))
        by_disk[nearest.stat().st_dev] = place, before + size
    for place, size in by_disk.values():
        if size > (free := shutil.disk_usage(place).free):
            warn(f"the disk of {place} has {decimal(free)} free, and the runs need about {decimal(size)}.")


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            decimals = 1 if seconds < 10 * length else 0
            return f"{seconds / length:,.{decimals}f} {unit}"
    return f"{seconds:.0f} s"
