"""Runs a grid to its end, past cells that fail or that another command is working on."""

import time
from collections import deque
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import mlcc.training  # noqa: F401  (names the missing extra before its modules fail to import)

# isort: split
from mlcc.benchmark.cells import StoredCell, cause_of
from mlcc.benchmark.grid import Cell
from mlcc.benchmark.options import Options
from mlcc.benchmark.plan import Plan
from mlcc.benchmark.results import Results
from mlcc.console import note
from mlcc.data.names import counted
from mlcc.errors import InputError
from mlcc.training.devices import Devices
from mlcc.training.folder import BusyError

_SECONDS_TO_WAIT = 5


class _Milestone(NamedTuple):
    time: float
    finished: int


def run_benchmark(options: Options, out: Path) -> int:
    """Returns the number of cells that failed."""
    plan, devices = Plan(options, out), Devices.join(options.device)
    plan.claim()
    stored = plan.cells(compose_in=out)
    subjects, results = plan.subjects(stored), Results(plan, stored)
    waiting = [stored[cell] for cell in plan.to_run if not stored[cell].done]
    if 0 < len(waiting) < len(plan.to_run):
        note(f"Carrying on with {len(waiting)} of the {len(plan.to_run)} runs.")
    failures = _work_through(waiting, results, devices)
    verdict = results.write_all(failures, subjects, devices)
    note(f"\n{verdict}")
    total = len(plan.to_run)
    note(f"{total - len(failures)} of {total} runs are done. Results: {plan.pages / 'report.html'}")
    return len(failures)


def _work_through(cells: list[StoredCell], results: Results, devices: Devices) -> dict[Cell, str]:
    """Make each cell, and return why any failed.

    A cell that another command holds, or whose teacher is not done, goes to the back of the queue.
    """
    failures: dict[Cell, str] = {}
    queue = deque(cells)
    busy_in_a_row = 0
    first_end: _Milestone | None = None
    while queue:
        each = queue.popleft()
        try:
            if each.teacher and each.teacher.cell in failures:
                raise InputError(f"Its teacher, {each.teacher.cell}, failed.")
            if each.teacher and not each.teacher.done:
                raise BusyError
            if not each.done:
                now = _milestone(cells, failures)
                heading = f"\n[{now.finished + 1} of {len(cells)}{_time_left(first_end, now, len(cells))}]"
                each.make(devices, overwrite=results.plan.overwrite, heading=f"{heading} {each.cell}")
                results.write_csv()
                first_end = first_end or _milestone(cells, failures)
            busy_in_a_row = 0
        except BusyError:
            queue.append(each)
            busy_in_a_row += 1
            if busy_in_a_row == len(queue):
                note(f"\nWaiting for another command, before the last {counted(len(queue), 'run')}.")
            if busy_in_a_row >= len(queue):
                time.sleep(_SECONDS_TO_WAIT)
        except Exception as error:  # a new method's bug, or no memory left, must not cost the other cells
            failures[each.cell] = cause_of(error)
            note(f"{each.cell} failed: {failures[each.cell]}")
    return failures


def _milestone(cells: list[StoredCell], failures: dict[Cell, str]) -> _Milestone:
    """What other commands have finished counts too."""
    return _Milestone(time.monotonic(), sum(each.done or each.cell in failures for each in cells))


def _time_left(first_end: _Milestone | None, now: _Milestone, total: int) -> str:
    """The first run is no guide, as it also fills the cache of features."""
    if first_end is None or now.finished <= first_end.finished:
        return ""
    seconds_per_cell = (now.time - first_end.time) / (now.finished - first_end.finished)
    return f", about {timedelta(seconds=round(seconds_per_cell * (total - now.finished)))} left"
