"""The real score sets that have a column per label. docs/method/real-scores.md says where each comes from."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mlcc.console import silenced
from mlcc.data.pairs import read_scored
from mlcc.data.scored import ScoredLabels

DATA = Path(__file__).parents[2] / "shared/data"


@dataclass(frozen=True)
class ScoreSet:
    folder: str
    scores: str = "scores.csv"
    truth: str = "labels.csv"
    group: str | None = None
    digits: int | None = None  # the scores are rounded to this many


SCORE_SETS = {
    "voc-scores": ScoreSet("voc-scores"),
    "voc-rounded": ScoreSet("voc-scores", digits=2),
    "chest-xray": ScoreSet("chest-xray", scores="preds.csv", group="patient"),
    "ecg": ScoreSet("ecg"),
    "tox21": ScoreSet("tox21"),
    "goemotions": ScoreSet("goemotions", scores="scores_dev.csv", truth="labels_dev.csv"),
    "proteins": ScoreSet("proteins"),
}


def read_score_set(name: str, data: Path = DATA, *, by: str | None = None) -> ScoredLabels:
    """`by` names a column of slices, such as the "view" of chest-xray."""
    found = SCORE_SETS[name]
    folder = data / found.folder
    with silenced():
        scored = read_scored(folder / found.scores, folder / found.truth, group=found.group, by=by)
    return scored if found.digits is None else replace(scored, scores=scored.scores.round(found.digits))


def halves(scored: ScoredLabels) -> tuple[ScoredLabels, ScoredLabels]:
    """Rows 0, 2, 4, … and the others. Where there are groups, every second group."""
    odd = (np.arange(len(scored)) if scored.groups is None else scored.groups) % 2 == 1
    return scored.take(np.flatnonzero(~odd)), scored.take(np.flatnonzero(odd))
