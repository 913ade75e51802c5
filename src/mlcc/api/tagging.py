"""`mlcc.tag`. Training is imported only when it is asked for."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from mlcc.api.run import Run
from mlcc.api.sampling import calibrate_sample
from mlcc.calibration.curves import DEFAULT_CURVE
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.thresholds.goals import GOAL_PARAMETERS
from mlcc.console import note
from mlcc.data.options import KEYWORDS, ReadOptions
from mlcc.errors import InputError, quoted
from mlcc.sampling.answered import AnsweredSample

if TYPE_CHECKING:
    from mlcc.training.tagging.records import LabelOutcome, LabelStatus, Progress
    from mlcc.training.tagging.session import Session


class Tagger:
    """The questions, answers and models of one folder, as `mlcc.tag` returns them.

    Any thread may call any method, and several processes may have the folder open. Every answer is on the
    disk when its call returns. Use it in a `with` block, or call `close`, to stop work in the background.

    Attributes
    ----------
    path : Path
        The folder.
    kind : str
        "images" or "texts".
    ids : list of str
        One id for each distinct image or text.
    tags_path, report_path : Path
        Where `finish` writes the table of tags, and the report of a calibrated run.
    outcome : list of LabelOutcome
        For each label after `finish`: its `name`, how many rows are `tagged`, whether it `has_threshold`, and
        what its goal still `needs`, if anything.

    Examples
    --------
    >>> import mlcc
    >>> with mlcc.tag("photos", "runs/pets", names=["cat", "dog"]) as tagger:  # doctest: +SKIP
    ...     for key in tagger.ask("cat", 10):
    ...         tagger.answer(key, "cat", input(f"Is there a cat in {tagger.item(key)}? ") == "y")
    """

    def __init__(self, session: "Session", *, notes_needs: bool) -> None:
        self._notes_needs = notes_needs
        self._session, self._lock = session, threading.RLock()
        self._items, self._folder, self._extraction = session.items, session.folder, session.extraction
        self.path, self.kind, self.ids = self._folder.path, self._items.rows.kind, self._items.ids
        self.tags_path, self.report_path = self._folder.tags, self.path / "report.html"
        self.outcome: list[LabelOutcome] = []

    def __repr__(self) -> str:
        return f"<mlcc tagger {str(self.path)!r}: {len(self.ids):,} {self.kind}, {len(self.labels)} labels>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def labels(self) -> list[str]:
        """The names of the labels."""
        return list(self._folder.state.labels)

    @property
    def goal(self) -> dict[str, Any]:
        """The goal as keywords, such as `{"precision": 0.9}`. Empty where none is set."""
        return dict(self._folder.state.goal)

    @property
    def progress(self) -> "Progress":
        """Of the extraction: `stage`, `done` of `total` items, `can_teach`, `can_check`, and any `error`."""
        return self._extraction.progress

    def wait(self) -> None:
        """Show a progress bar until the features of all items are extracted, and raise any error of that."""
        self._extraction.wait_for(len(self.ids))

    def close(self) -> None:
        """Stop extracting features. Those that are done stay in the cache."""
        self._extraction.close()

    def item(self, key: str) -> Any:
        """The path of the image with the id `key`, or its text. An unknown id raises `InputError`."""
        return self._items.sources[self._items.place(key)]

    def ask(
        self, label: str, count: int = 16, *, check: bool = False, exclude: Iterable[str] = ()
    ) -> list[str]:
        """Choose the next questions for a label. Asking changes nothing, until they are answered.

        Parameters
        ----------
        label : str
            The label to ask about.
        count : int, default=16
            The most ids to give.
        check : bool, default=False
            By default the questions teach: they are those of which the model is least sure. With True they
            are a sample of the rows that never teach, for calibration and guarantees. Answer those in their
            order, without a look at the model's score. They wait until all features are extracted.
        exclude : iterable of str, optional
            Ids to leave out, such as those that another person is answering.

        Returns
        -------
        list of str
            Ids that have no answer for this label. It is empty when there are none left.
        """
        if count < 0:
            raise InputError(f"count must be at least 0, not {count}.")
        self._extraction.wait_for(len(self.ids) if check else 1)
        with self._refreshed_session() as session:
            choose = session.to_check if check else session.to_teach
            return [self.ids[place] for place in choose(label, count, list(map(self._items.place, exclude)))]

    def answer(self, key: str, label: str, value: bool | None, *, who: str = "") -> None:
        """Say whether an item has a label. Answering again corrects it.

        Parameters
        ----------
        key : str
            The item's id. Whether the answer teaches or checks follows from the item.
        label : str
            The label that was asked about.
        value : bool or None
            True or False, or None for unsure.
        who : str, optional
            A name to keep with the answer.
        """
        self.answer_many(label, {key: value}, who=who)

    def answer_many(self, label: str, values: Mapping[str, bool | None], *, who: str = "") -> None:
        """As `answer` for `label` and `who`, with a mapping from ids to `values`. All or none are stored."""
        by_place = {self._items.place(key): _checked_answer(value) for key, value in values.items()}
        with self._refreshed_session() as session:
            session.record(label, by_place, who)

    def answers(self, label: str) -> dict[str, bool | None]:
        """What is known of `label` by id, from answers and from existing labels. None is unsure."""
        with self._refreshed_session() as session:
            return {self.ids[place]: value for place, value in session.known(label).items()}

    def status(self) -> "list[LabelStatus]":
        """Say where each label stands.

        Returns
        -------
        list of LabelStatus
            Each has the label's `name` and `description`; its counts of `yes`, `no` and `unsure` in teaching,
            and how many more are `to_teach`; how many have `checked` it, and how many more are `to_check`;
            the `next` step, which is "teach", "check" or "done"; and that as a sentence of `advice`. Before a
            check, `shortage` says if the rows seem too few for the goal.
        """
        with self._refreshed_session() as session:
            return [session.status(name) for name in self.labels]

    def best(self, label: str, count: int = 8) -> list[str]:
        """The ids of the `count` items that most likely have `label`, among those that may teach."""
        if not self.progress.can_teach:
            return []
        with self._refreshed_session() as session:
            return [self.ids[place] for place in session.best(label, count)]

    def add_label(self, name: str, description: str | None = None) -> None:
        """Add a label, which starts from its `description`, or else its `name`. No other label changes."""
        with self._lock, self._folder.changing() as state:
            if name.strip() in state.labels:
                raise InputError(f"There is a label {quoted(name.strip())} already.")
            state.put({name.strip(): (description or "").strip()})

    def describe(self, label: str, description: str | None) -> None:
        """Have `label` start from a few words of `description` in place of its name. Its answers stay."""
        with self._lock, self._folder.changing() as state:
            state.put({state.label(label).name: (description or "").strip()})

    def remove_label(self, label: str) -> None:
        """Remove `label`. Its answers stay in the folder, and count again if it is added again."""
        with self._lock, self._folder.changing() as state:
            state.remove(label)

    def set_goal(self, **goal: Any) -> None:
        """Store a `goal`, which steers the questions for checking.

        Parameters
        ----------
        **goal
            In the keywords of `Calibrator`. A `fallback` alone is added to the stored goal.
        """
        from mlcc.training.tagging.opening import set_goal

        with self._lock, self._folder.changing() as state:
            set_goal(state, goal)

    def finish(self, **goal: Any) -> Run:
        """Write the model and its calibrator as a run, and the tags of all the rows as `tags.csv`.

        Work can go on afterwards. A guarantee is tested once its label has been checked. Each later test,
        after a change to that label, its goal or the rows, gets a fifth of the risk of the one before.

        Parameters
        ----------
        **goal
            As for `set_goal`, such as `precision=0.9`. By default the stored goal.

        Returns
        -------
        Run
            As `mlcc.load` gives it. With no answers for checking it has no calibrator. `outcome` says what
            any label lacks.

        Raises
        ------
        InputError
            Where a label had its promise, and now has open check questions. The last run then stays.
        """
        from mlcc.training.tagging.finishing import finish

        if goal:
            self.set_goal(**goal)
        self.wait()
        with self._refreshed_session() as session:
            if not self.labels:
                raise InputError("There is no label to finish. Give some with --names.")
            self.outcome = finish(session, self._calibrate)
        if self._notes_needs and (lacking := [each for each in self.outcome if each.needs]):
            others = f" {len(lacking) - 1:,} other labels need more too." if len(lacking) > 1 else ""
            note(f"{quoted(lacking[0].name)} needs {lacking[0].needs}.{others}")
        return Run(self.path, device=str(self._extraction.starts.loader.devices.device))

    def summary(self) -> str:
        """What the last `finish` gave each label, as a short text."""
        from mlcc.training.tagging.summary import summary

        with self._refreshed_session() as session:
            return summary(session, self.outcome)

    def next_command(self) -> str:
        """A command that tries the finished run on one of the items."""
        from mlcc.training.tagging.summary import next_command

        with self._refreshed_session() as session:
            return next_command(session)

    def _calibrate(self, checked: AnsweredSample, report: Path) -> Calibration:
        result = calibrate_sample(checked, DEFAULT_CURVE, self._session.goal, of_tagger=True)
        title = f"Run {self.path.resolve().name}, on the rows kept back for checking"
        result.to_html(report, title=title, overwrite=True)
        assert result.calibration is not None
        return result.calibration

    @contextmanager
    def _refreshed_session(self) -> Iterator["Session"]:
        with self._lock:
            self._session.refresh()
            yield self._session


def _checked_answer(value: Any) -> bool | None:
    if value is None:
        return None
    if isinstance(value, int | float | np.bool_ | np.number) and value in (0, 1):
        return bool(value)
    raise InputError(f"An answer is True, False, or None for unsure, and not {quoted(value)}.")


def open_tagger(
    data: Any,
    out: str | Path,
    reading: ReadOptions,
    *,
    wait: bool = True,
    notes_needs: bool = False,
    **options: Any,
) -> Tagger:
    """What `mlcc tag` and `mlcc.tag` share. `options` are those of `open_session`.

    `notes_needs` has `finish` note what labels lack, for a caller that prints no summary.
    """
    from mlcc.training.tagging.opening import open_session

    tagger = Tagger(open_session(data, out, reading, **options), notes_needs=notes_needs)
    try:
        if wait:
            tagger.wait()
    except BaseException:
        tagger.close()
        raise
    return tagger


def tag(
    data: Any,
    out: str | Path,
    names: Any = None,
    text: str | None = None,
    *,
    descriptions: Mapping[str, str] | None = None,
    labels: Any = None,
    images: str | Path | None = None,
    group: str | Literal[False] | None = None,
    config: str | Path | None = None,
    device: str | None = None,
    wait: bool = True,
    **options: Any,
) -> Tagger:
    """Teach a tagger by answering its questions, as `mlcc tag` does. Needs the `train` extra.

    Parameters
    ----------
    data : str, Path or data frame
        A folder of images, a file with a text on each line, or a table of either. Any labels that it has
        count as answers.
    out : str or Path
        The folder for the answers and the finished run. If it is one already, the work carries on, with
        whatever rows `data` has now.
    names : list of str, or the path of a file of them, optional
        The labels. By default those of `out`, or else the existing ones. Leaving one out does not remove it.
    text : str, optional
        The column of `data` that holds texts, to tag those.
    descriptions : dict of str to str, optional
        For some labels, a few words that stand in for the name.
    labels : str, Path or data frame, optional
        Existing labels for some of the rows, which count as answers.
    images : str or Path, optional
        The folder of a table's images. By default they are looked for beside it.
    group : str or False, optional
        A column, such as the patient, whose rows all teach or are all kept back. By default any that `data`
        shows; False for none.
    config : str or Path, optional
        A TOML file of settings.
    device : str, optional
        Where it computes, such as "cpu" or "cuda:1". By default a GPU, if there is one.
    wait : bool, default=True
        With False, return once `data` is read. Features are then extracted in the background, and teaching
        starts on those that are ready.
    **options
        A goal in the keywords of `Calibrator`, such as `precision=0.9`. The keywords of `mlcc.read_labels`.
        And the settings `backbone`, `preset`, `engine`, `image_size`, `max_tokens`, `text_prefix`,
        `labels_per_image`, `skip_bad_images` and `workers`. The folder remembers them, and the goal.

    Returns
    -------
    Tagger

    Raises
    ------
    InputError
        If an input or a setting cannot be used, or `out` holds something else.

    Examples
    --------
    >>> import mlcc
    >>> tagger = mlcc.tag("mail.csv", "runs/mail", names=["refund", "delay"], text="body")  # doctest: +SKIP
    >>> for key in tagger.ask("refund", 10):  # doctest: +SKIP
    ...     tagger.answer(key, "refund", input(tagger.item(key)) == "y")
    >>> run = tagger.finish()  # doctest: +SKIP
    """
    reading = ReadOptions.from_keywords(
        **{key: options.pop(key, None) for key in KEYWORDS} | {"names": names}
    )
    return open_tagger(
        data,
        out,
        reading,
        wait=wait,
        notes_needs=True,
        text=text,
        descriptions=None if descriptions is None else dict(descriptions),
        labels=labels,
        images=images,
        group=group,
        config=config,
        device=device,
        goal={key: options.pop(key) for key in GOAL_PARAMETERS if key in options},
        **options,
    )
