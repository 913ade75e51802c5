"""The tables that well-known tools write. Each is a row of data, and says what flags would otherwise say."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from mlcc.data.names import header_key

TABLE_NAME = "Recording"  # the column that a folder of tables gains, from the name of each table


@dataclass(frozen=True)
class KnownLayout:
    """Of `id`, `start`, `label`, `score` and `truth`, the first column that a table has is the one."""

    name: str
    columns: tuple[str, ...]  # a header that has all of these is this layout's
    id: tuple[str, ...] = ()  # the column that names the row, or the recording of a clip
    folders: tuple[str, ...] = ()  # those that hold the folders of that recording, the outermost first
    start: tuple[str, ...] = ()  # of a clip, in seconds from the start of its recording
    length: tuple[str, ...] = ()  # of a clip: one column, or a beginning and an end
    label: tuple[str, ...] = ()  # the names of scored labels
    score: tuple[str, ...] = ()
    truth: tuple[str, ...] = ()  # the names of true labels
    blank: str | None = None  # what an empty cell means there
    unused: tuple[str, ...] = ()  # the tool's other columns, which cannot change the answer
    no_label: tuple[str, ...] = ()  # names that only say that a row exists
    short_lines: bool = False  # whether the empty cells at the end of a line are left off
    file_endings: tuple[str, ...] = ()  # of its tables in a folder: for each recording, and then combined


_RAVEN = KnownLayout(
    "a Raven selection table",
    columns=("Selection", "Begin Time (s)", "End Time (s)"),
    id=("Begin Path", "Begin File", TABLE_NAME),
    # In a table of several recordings, Begin Time runs on from one to the next.
    start=("File Offset (s)", "Begin Time (s)"),
    length=("Begin Time (s)", "End Time (s)"),
    unused=("View", "Channel", "Low Freq (Hz)", "High Freq (Hz)", "Begin File", "End File", "End Path"),
    truth=("Species",),
    short_lines=True,
    file_endings=(".Table.1.selections.txt", ".selections.txt"),
)
_KALEIDOSCOPE = KnownLayout(
    "a Kaleidoscope table",
    columns=("INDIR", "FOLDER", "IN FILE", "OFFSET", "DURATION"),
    id=("IN FILE",),
    folders=("INDIR", "FOLDER"),
    start=("OFFSET",),
    length=("DURATION",),
    label=("AUTO ID*", "AUTO ID"),
    score=("MATCH RATIO",),
    truth=("MANUAL ID",),
    blank="unknown",
    unused=("CHANNEL", "DATE", "TIME", "PULSES", "MATCHING", "MARGIN", "ALTERNATE 1", "ALTERNATE 2"),
    no_label=("NoID", "Noise"),
)
_BIRDNET_SETTINGS = ("lat", "lon", "week", "overlap", "sensitivity", "min_conf", "species_list", "model")

# The more particular ones come first.
LAYOUTS = (
    replace(
        _RAVEN,
        name="BirdNET's Raven table",
        columns=(*_RAVEN.columns, "Common Name", "Confidence"),
        label=("Common Name",),
        score=("Confidence",),
        truth=("Common Name",),
        unused=(*_RAVEN.unused, "Species Code"),
        no_label=("nocall",),
        file_endings=(".BirdNET.selection.table.txt", "BirdNET_SelectionTable.txt"),
    ),
    KnownLayout(
        "BirdNET's CSV table",
        columns=("Start (s)", "End (s)", "Common name", "Confidence"),
        id=("File", TABLE_NAME),
        start=("Start (s)",),
        length=("Start (s)", "End (s)"),
        label=("Common name",),
        score=("Confidence",),
        truth=("Common name",),
        unused=("Scientific name", *_BIRDNET_SETTINGS),
        file_endings=(".BirdNET.results.csv", "BirdNET_CombinedTable.csv"),
    ),
    KnownLayout(
        "BirdNET's R table",
        columns=("filepath", "start", "end", "scientific_name", "common_name", "confidence"),
        id=("filepath",),
        start=("start",),
        length=("start", "end"),
        label=("common_name",),
        score=("confidence",),
        truth=("common_name",),
        unused=_BIRDNET_SETTINGS,
        file_endings=(".BirdNET.results.r.csv", "BirdNET_RTable.csv"),
    ),
    replace(
        _KALEIDOSCOPE,
        name="BirdNET's Kaleidoscope table",
        columns=(*_KALEIDOSCOPE.columns, "common_name", "confidence"),
        label=("common_name",),
        score=("confidence",),
        truth=("common_name",),
        unused=("scientific_name", *_BIRDNET_SETTINGS),
        blank=None,
        no_label=(),  # BirdNET has a class called Noise
        file_endings=(".BirdNET.results.kaleidoscope.csv", "BirdNET_Kaleidoscope.csv"),
    ),
    _RAVEN,
    _KALEIDOSCOPE,
    KnownLayout(
        "Annif's results",
        columns=("results.uri", "results.label", "results.notation", "results.score"),
        id=("document_id", "text"),
        label=("results.uri",),
        score=("results.score",),
        truth=("subjects.uri",),
    ),
)


def known_layout(columns: Iterable[str]) -> KnownLayout | None:
    """The layout that has these columns, among which may be paths into nested ones."""
    keys = set(map(header_key, columns))
    return next((layout for layout in LAYOUTS if keys.issuperset(map(header_key, layout.columns))), None)
