"""From a session to an ordinary run, a table of tags, and what each label's goal still needs."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit

from mlcc.calibration.file import load_calibration, save_calibration
from mlcc.calibration.fitted import Calibration
from mlcc.data import Table, write_table
from mlcc.data.names import counted
from mlcc.data.population import Population, Scores
from mlcc.errors import InputError, listed
from mlcc.nn.name_start import FixedRivalsStart
from mlcc.nn.taught import TaughtLabels
from mlcc.sampling.answered import AnsweredSample
from mlcc.training.folder import RunFolder, locked
from mlcc.training.predictor import run_config
from mlcc.training.tagging.checking import Tested
from mlcc.training.tagging.records import LabelOutcome
from mlcc.training.tagging.session import Session
from mlcc.training.task import Task, Wiring, build_task

# Fits a calibrator to the answers, and writes its report to that path.
Calibrate = Callable[[AnsweredSample, Path], Calibration]
_SAMPLE_SAFETY_FACTOR = 2  # a sample should have this many times the answers that would do if all were right
# With fewer of its positives at the top, a label gains more from teaching than from new rows.
_MIN_CLEAR_POSITIVES, _MIN_CLEAR_SHARE = 3, 0.5


def finish(session: Session, calibrate: Calibrate) -> list[LabelOutcome]:
    """Write the session's models as a run with its calibrator, tag all the rows, and say how each fared."""
    out, names = RunFolder(session.folder.path), list(session.folder.state.labels)
    raw = expit(np.stack([session.fit(name).logits for name in names], 1))
    with locked(out.path):
        tested = [check.with_earlier_tests(check.tested()) for check in map(session.check, names)]
        _check_no_promise_lapses(session, out, dict(zip(names, tested, strict=True)))
        checked = _answered_sample(session, names, raw, tested)
        task, wiring = _task(session, names)
        # The run is written beside the last one, which stays usable until this one is whole.
        out.move_replacement_up()
        config = _config(session, names, wiring, calibrated=checked is not None)
        new = out.replacement.start(config, resume=False, overwrite=True)
        calibration = None if checked is None else calibrate(checked, new.report)
        with session.folder.changing() as state:  # before anyone can see whether the tests passed
            for name, each in zip(names, tested, strict=True):
                if each.new_attempt:
                    state.attempts.setdefault(name, []).append(each.new_attempt)
        if calibration is not None:
            save_calibration(calibration, new.calibrator)
        taught = sorted({place for name in names for place in session.lessons(name)})
        rows = session.items.rows.take(np.flatnonzero(np.isin(session.items.places, taught)))
        new.write_trained_on(rows.digests, rows.table.ids or [])
        new.finish(task.own_state())
        out.move_replacement_up()
        tags = _write_tables(session, names, raw, calibration)
    return [
        LabelOutcome(
            name,
            int((tags[:, label] == 1).sum()),
            calibration is not None and not calibration.undecided[label],
            _describe_needs(session, name, tested[label], checked, calibration),
        )
        for label, name in enumerate(names)
    ]


def _check_no_promise_lapses(session: Session, out: RunFolder, tested: dict[str, Tested]) -> None:
    """Refuse to finish while a label that had a guarantee has unanswered check questions.

    New rows or more teaching call for a few more checks, and finishing without them would empty that label's
    tags.
    """
    if not out.calibrator.exists():
        return
    earlier = load_calibration(out.calibrator)
    promised = {name for label, name in enumerate(earlier.labels) if earlier.promises(label)}
    waiting = {
        name: each.still_open
        for name, each in tested.items()
        if each.still_open and name in promised and session.goal.of(name).targets
    }
    if waiting:
        raise InputError(
            f"Since the last finish, the checks of {listed(waiting, 3)} have become incomplete. Finishing "
            f"now would lose their promise. Answer {counted(sum(waiting.values()), 'more question')} first: "
            "run mlcc tag without --finish. Until then, the last run and its tags stay as they are."
        )


def _answered_sample(
    session: Session, names: list[str], raw: np.ndarray, tested: list[Tested]
) -> AnsweredSample | None:
    """Join all the labels' check samples. Return None if no question has a yes or a no."""
    if not any(each.sample.sure.any() for each in tested):
        return None
    table = Table(None, names, raw[session.checking_rows()], source="the rows kept back for checking")
    population = Population.from_scores(Scores.of_table(table, logits=False))
    return AnsweredSample(population, [each.sample for each in tested], 0)


def _task(session: Session, names: list[str]) -> tuple[Task, Wiring]:
    """Build a task whose logits are those of the labels' regressions, with a head that adds zero."""
    starts = session.extraction.starts
    start = starts.of([session.folder.state.label(name) for name in names])
    rivals = len(start.rivals) if isinstance(start, FixedRivalsStart) else 0
    wiring = Wiring(None, starts.backbone.dim, student=False, taught=True, rivals=rivals)
    with torch.random.fork_rng(devices=[]):
        task = build_task(starts.settings, wiring, starts.backbone, torch.zeros(1, len(names)), None, steps=1)
    for weight in task.model.head.parameters():
        weight.detach().zero_()
    task.model.head_start = taught = TaughtLabels(start)
    taught.weights.copy_(torch.cat([session.fit(name).weights for name in names]))
    return task, wiring


def _config(session: Session, names: list[str], wiring: Wiring, *, calibrated: bool) -> dict:
    starts, rows = session.extraction.starts, session.items.rows
    return run_config(
        names,
        starts.settings,
        wiring,
        starts.backbone,
        {f"training_{part}": value for part, value in rows.fingerprint().items()},
        calibrated=calibrated,
        text_column=rows.text_column,
        ids_in_folder=rows.ids_in_folder,
    )


def _write_tables(
    session: Session, names: list[str], raw: np.ndarray, calibration: Calibration | None
) -> np.ndarray:
    """Write the probabilities and the tags of all the rows, and return the tags.

    Answers overrule the model.
    """
    if calibration is not None:
        probabilities, tags = calibration.probabilities(raw), calibration.decisions(raw).astype(float)
    else:  # the model's own guess serves no goal but the default
        probabilities, tags = raw, np.where(session.goal.is_default, raw >= 0.5, np.nan)
    for label, name in enumerate(names):
        for place, value in session.known(name).items():
            if value is not None:
                tags[place, label] = value
    places, rows = session.items.places, session.items.rows
    write_table(session.folder.probabilities, replace(rows.table_of(probabilities[places]), labels=names))
    session.folder.write_tags(replace(rows.table_of(tags[places]), labels=names))
    return tags[places]


def _describe_needs(
    session: Session,
    name: str,
    tested: Tested,
    checked: AnsweredSample | None,
    calibration: Calibration | None,
) -> str:
    """Say what a label still needs to meet its goal, or return an empty string."""
    goal = session.goal.of(name)
    is_met = calibration is not None and name not in calibration.not_promised
    if goal.targets and is_met:
        return ""
    if (status := session.status(name)).to_check:
        rows_too = f", and probably more {session.items.rows.noun}s" if status.shortage else ""
        return f"another {counted(status.to_check, 'answer')} for checking{rows_too}"
    if checked is None or calibration is None:
        return "a yes or a no among its answers for checking"
    if not goal.targets:
        return ""

    label, sample = calibration.labels.index(name), tested.sample
    promised = calibration.promises(label)
    rate, target = next((rate, target) for rate, target in goal.targets.items() if rate not in promised)
    wanted = _SAMPLE_SAFETY_FACTOR * session.fewest_cases(name, rate)
    positives = checked.posterior.expected(label)
    if rate == "precision":  # the rows above the lowest score at which the precision has room to spare
        rows = sample.bins.count[::-1].cumsum()
        usable = rows[positives[::-1].cumsum() >= rows * (1 + target) / 2].max(initial=0)
        clear_enough = min(wanted, max(_MIN_CLEAR_POSITIVES, _MIN_CLEAR_SHARE * positives.sum()))
        if usable < clear_enough and positives.sum() >= _MIN_CLEAR_POSITIVES:
            rows_too = "" if positives.sum() >= wanted else f" and more {session.items.rows.noun}s"
            return f"more teaching{rows_too}, as its highest scores are too often a no"
    else:
        usable = positives.sum() if rate == "recall" else sample.bins.count.sum() - positives.sum()
    if usable >= wanted and len(sample.y) < sample.bins.count.sum():
        return f"about {counted(len(sample.y), 'more answer')} for checking"
    items = session.items
    if items.rows.groups:
        have, noun = len(set(items.groups.tolist())), "group"
    else:
        have, noun = len(items), items.rows.noun
    more = have * max(wanted / max(usable, 1) - 1, 0.5)
    rounded = int(round(more, 1 - math.floor(math.log10(more))))  # to two significant digits
    have_it = f"{positives.sum():,.0f} of {sample.bins.count.sum():,.0f} kept back have it"
    return f"about {counted(rounded, f'more {noun}')} (an estimated {have_it})"
