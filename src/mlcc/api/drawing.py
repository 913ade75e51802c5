"""`mlcc.sample`."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Literal

from mlcc.api import options
from mlcc.calibration.thresholds.goals import Goal
from mlcc.console import detail, note
from mlcc.data.questions import Questions
from mlcc.data.streams import scores_of_object
from mlcc.errors import InputError
from mlcc.report.sampling.plan import plan_text
from mlcc.sampling.drawing import draw
from mlcc.sampling.reuse import Learning


def sample(
    scores: Any,
    *,
    per_label: int = 100,
    precision: float | None = None,
    counts: bool = False,
    after: Any = None,
    seen: bool | None = None,
    by: Any = None,
    groups: str | Literal[False] | None = None,
    seed: int = 0,
    labels: Iterable[str] | None = None,
    logits: bool = False,
    sparse: bool = False,
) -> Any:
    """Choose which entries of a model's scores to check. A note says what their answers will be able to show.

    Parameters
    ----------
    scores : array-like of shape (n_rows, n_labels)
        The scores of rows that have no true labels, in any form that `evaluate` takes.
    per_label : int, default=100
        The most questions for each label, in each slice.
    precision : float, optional
        Draw from the top scores, for a guarantee of this precision. By default, draw from all the scores,
        for counts and calibration.
    counts : bool, default=False
        With `precision`, add questions about the lower scores, so that the same answers give counts too.
    after : optional
        Earlier questions with their answers, which the result holds too. For the same scores, a further
        round goes where they left most doubt. For another model's scores, only what is missing is asked.
    seen : bool, optional
        Whether this model learned from the answers in `after`. It is needed where those were drawn for other
        scores. If it did, their rows are left out, with their groups.
    by : str, list of str or array-like of shape (n_rows,), optional
        Draw for each slice, such as a site: a column of the data frame, or a value for each row.
    groups : str or False, optional
        With `seen=True`, the column of the data frame whose rows belong together. By default it is found.
    seed : int, default=0
        Another seed gives other questions.
    labels : list of str, optional
        The names of the columns. For data frames, the columns to use.
    logits : bool, default=False
        Whether the scores are logits rather than probabilities.
    sparse : bool, default=False
        Whether the scores list only some labels of each row.

    Returns
    -------
    DataFrame or dict of str to list
        The columns `id`, `label`, `answer` and `design`, all text, as a frame of the scores' library where
        they are one. With `answer` set to 1, 0 or "?", it serves `estimate`, `evaluate` and `Calibrator.fit`.
        Answer from the top: a blank before a later answer of its label counts as unsure.

    Examples
    --------
    >>> import numpy as np
    >>> import mlcc
    >>> questions = mlcc.sample(np.random.default_rng(0).random((5000, 2)), per_label=50)
    >>> len(questions["id"])
    100
    """
    check_request(per_label, seed, after is not None, seen)
    if not (groups is None or groups is False or isinstance(groups, str)):
        raise InputError(
            "groups= must name a column of the scores, since the questions record it by its name."
        )
    earlier = None if after is None else Questions.of_object(after)
    group = groups or (None if earlier is None else earlier.group)
    given = scores_of_object(
        scores, labels, logits, sparse, by=by, questions=earlier if seen is None else None, group=group
    )
    goal, learning = Goal.from_parameters(precision=precision), Learning(seen, group=groups)
    drawn = draw(given, int(per_label), goal, seed, earlier, counts=counts, learning=learning)
    sentences, table = plan_text(drawn, counts=counts)
    note(sentences)
    detail(table)
    return options.as_frame_like(scores, drawn.questions.columns)


def check_request(per_label: Any, seed: Any, has_earlier: bool, seen: bool | None) -> None:
    if not (
        isinstance(per_label, Integral)
        and isinstance(seed, Integral)
        and int(per_label) >= 1
        and int(seed) >= 0
    ):
        raise InputError(
            "The questions for each label must be a whole number from 1, and the seed one from 0."
        )
    if seen is not None and not has_earlier:
        raise InputError("To say whether the model learned from earlier answers, give those with --after.")
