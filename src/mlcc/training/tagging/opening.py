"""From a user's files and keywords to a session."""

from dataclasses import replace
from os.path import isfile
from pathlib import Path
from typing import Any, Literal

from mlcc.calibration.thresholds.goals import GOAL_PARAMETERS, Goal, is_fallback_alone
from mlcc.console import note
from mlcc.data.groups import groups_of
from mlcc.data.names import counted, folded
from mlcc.data.options import ReadOptions
from mlcc.data.reading import check_options
from mlcc.data.table import Table
from mlcc.errors import InputError, check_choice, listed
from mlcc.training.devices import Devices, choose_device
from mlcc.training.inputs import InputSource
from mlcc.training.labelled import LabelledSet
from mlcc.training.reading import ALL_PARTS, check_no_test_part, read_rows
from mlcc.training.settings import read_toml
from mlcc.training.tagging.answers import TEACH, Answers
from mlcc.training.tagging.extraction import Extraction
from mlcc.training.tagging.folder import STATE, TAGS, State, TagFolder
from mlcc.training.tagging.items import Items
from mlcc.training.tagging.session import Session
from mlcc.training.tagging.starts import settings_of
from mlcc.training.unlabelled import unlabelled_rows

SETTINGS = (
    "preset",
    "backbone",
    "engine",
    "image_size",
    "max_tokens",
    "text_prefix",
    "labels_per_image",
    "descriptions",
    "skip_bad_images",
    "workers",
)


def open_session(
    data: Any,
    out: str | Path,
    reading: ReadOptions,
    *,
    text: str | None = None,
    labels: Any = None,
    images: str | Path | None = None,
    group: str | Literal[False] | None = None,
    config: str | Path | None = None,
    device: str | None = None,
    goal: dict[str, Any] | None = None,
    **settings: Any,
) -> Session:
    """A setting of None counts as not given, and then the folder's own holds."""
    folder, devices = TagFolder(out), Devices(choose_device(device))
    stored = folder.state
    source = InputSource(images, stored.text_column if text is None else str(text))
    if folder.file.exists() and (stored.text_column is None) != (source.text is None):
        raise InputError(f"{out} tags images. Leave --text out, or choose another --out.")
    given, goal = _given(config, settings, goal or {})
    descriptions = given.pop("descriptions", {})
    # A preset that is named now must not lose to a backbone that was named earlier.
    kept = {
        key: value for key, value in stored.settings.items() if key != "backbone" or "preset" not in given
    }
    given = kept | given | {"inputs": source.kind}
    asked = settings_of(given)
    if not asked.frozen:
        raise InputError("A tagger never trains its backbone. Leave --preset out.")

    _check_not_own_tags(data, labels)
    reading = replace(reading, no_group=True) if group is False else reading
    column = group or (None if reading.no_group else stored.group_column)
    options = source.reading(reading.keeping(column))
    table, path = _table(data, options, tuple(stored.labels), labels)
    rows, column = _with_groups(table, path, source, options, column, skip_bad=asked.skip_bad_images)
    seeds = [rows] if labels is None else [rows, _seeds(labels, data, source, reading)]
    of_seeds = [] if stored.labels else [name for each in seeds for name in each.labels]
    names = list(dict.fromkeys(reading.names or of_seeds))
    if labels is not None:
        _check_seeds_are_used(seeds[1], rows, [*names, *stored.labels])

    def update(state: State) -> None:
        state.text_column, state.group_column = source.text, column
        state.put_given(names, descriptions)
        if is_fallback_alone(goal):
            set_goal(state, goal)
        elif goal and goal != state.given_goal:
            state.given_goal = goal
            set_goal(state, goal)

    if not folder.file.exists():  # nothing is written for input that is refused
        Items(rows, [], ())
        update(State())
    folder.create(State(text_column=source.text))
    answers = Answers(folder.file)
    items = Items(rows, seeds, answers.digests(TEACH))
    with folder.changing() as state:
        update(state)
    if absent := answers.digests() - items.place_of.keys():
        note(
            f"{rows.table.source} lacks {counted(len(absent), rows.noun)} with answers. Those are kept, "
            "and count again when the same content is back."
        )
    return Session(folder, items, answers, Extraction(folder, items, given, devices))


def set_goal(state: State, parameters: dict[str, Any]) -> None:
    for key in parameters:
        check_choice("goal", key, GOAL_PARAMETERS)
    goal = _checked_goal(state.goal | parameters if is_fallback_alone(parameters) else parameters)
    if any(part.has_guarantee and not part.targets for part in goal.parts()):
        raise InputError(
            "This goal needs rows with all their labels, and a tagger asks about one label at a time. Choose "
            "--recall or --precision."
        )
    for name in goal.own:
        state.label(name)
    state.goal = goal.parameters()


def _checked_goal(parameters: dict[str, Any]) -> Goal:
    goal = Goal.from_parameters(**parameters)
    goal.check_uses([key for key, value in parameters.items() if value is not None])
    return goal


def _given(
    config: str | Path | None, settings: dict[str, Any], goal: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings and the goal. A goal among the keywords replaces the config file's."""
    given = read_toml(config) if config else {}
    of_file = {key: given.pop(key) for key in GOAL_PARAMETERS if key in given}
    given |= {
        key: str(value) if isinstance(value, Path) else value
        for key, value in settings.items()
        if value is not None
    }
    for key in given:
        check_choice("setting of a tagger", key, SETTINGS)
    goal = {key: value for key, value in goal.items() if value is not None} or of_file
    return given, goal if is_fallback_alone(goal) else _checked_goal(goal).parameters()


def _table(data: Any, options: ReadOptions, known: tuple[str, ...], labels: Any) -> tuple[Table, Path]:
    """`known` has the folder's labels, by which a table is told to be labelled where no names are given."""
    split = options.split
    options = replace(options, split=None if split == ALL_PARTS else split)
    aside = Path(labels).resolve() if isinstance(labels, str | Path) else None
    found = unlabelled_rows(data, replace(options, names=options.names or known), aside)
    table, path = found or read_rows(data, options)
    check_options(replace(options, names=()), table)
    if split is None:
        check_no_test_part(table)
    return table, path


def _with_groups(
    table: Table, path: Path, source: InputSource, options: ReadOptions, group: str | None, *, skip_bad: bool
) -> tuple[LabelledSet, str | None]:
    """The rows, and the column of their groups if it is one that can be named again."""
    groups = groups_of(table, options, group)
    if groups is not None:
        table = replace(table, columns=table.columns | {groups.column: list(groups.cells)})
    column = None if groups is None else groups.column
    rows = source.joined(table, path, options, group=column, skip_bad=skip_bad)
    return rows, column if column in table.header else None


def _seeds(labels: Any, data: Any, source: InputSource, reading: ReadOptions) -> LabelledSet:
    """They meet the rows by content, so their ids may differ."""
    options = source.reading(reading)
    table, path = read_rows(labels, options)
    is_folder = isinstance(data, str | Path) and Path(data).is_dir()
    # An id that names a file as it stands must not be matched with another file of that name in the folder.
    if is_folder and not any(isfile(path.parent / key) for key in table.ids or []):  # noqa: PTH113
        source = replace(source, images=source.images or data)
    return source.joined(table, path, options, group=None)


def _check_seeds_are_used(seeds: LabelledSet, rows: LabelledSet, names: list[str]) -> None:
    if set(map(folded, names)).isdisjoint(map(folded, seeds.labels)):
        raise InputError(
            f"{seeds.table.source} has the labels {listed(seeds.labels)}, and none of {listed(names)}. "
            "Spell them alike, or add the file's to --names."
        )
    if set(seeds.digests).isdisjoint(rows.digests):
        raise InputError(
            f"No {rows.noun} of {seeds.table.source} is in {rows.table.source}. Add them there, "
            "or leave --labels out."
        )


def _check_not_own_tags(*given: Any) -> None:
    for file in (Path(each) for each in given if isinstance(each, str | Path)):
        if file.name == TAGS and file.with_name(STATE).exists():
            raise InputError(
                f"{file} holds a model's guesses, which would pass for answers and void the checks. Give "
                "only labels that a person has set, in a file of their own."
            )
