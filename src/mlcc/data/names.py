"""Names as people write them: of labels, of columns and of files.

A function `heads_x(header)` says whether that header is a usual name for a column of x. So
`heads_ids("image_id")` is true.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import NamedTuple, SupportsInt

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".gif", ".jp2"}
    | {".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif"}
)
_MEDIA_SUFFIXES = {".wav", ".mp3", ".flac", ".ogg", ".m4a", ".aac", ".opus", ".mp4", ".mov", ".avi", ".webm"}
FILE_SUFFIXES = IMAGE_SUFFIXES | _MEDIA_SUFFIXES | {".dcm", ".npy", ".txt", ".pdf"}

# Headers, as `header_key` spells them.
_FILE_HEADER = re.compile(
    r"(image|img|photo|picture|file)s?(names?|paths?|files?|filenames?|index|label)?|(file)?paths?|fname|url"
)
_ID_HEADER = re.compile(r"(image|img|photo|file|sample|row|item|doc|document)?(ids?|uid|uuid)|name|key")
_NAMES_HEADER = re.compile(
    r".*labels|(label|tag|class|classes|category|categories|target|genre|topic|keyword|attribute|finding)"
    r"s?(names?|ids?|list|\d+)?|commonname"
    r"|(true|gold|actual|gt|groundtruth)(label|class|tag|category)|(ground)?truth"
)
_INDEX_HEADER = re.compile(r"unnamed\d+|index|indexlevel0|nulldaskindex|row")
_ROW_NUMBERS_HEADER = re.compile(r"(row|sample|test|val|orig(inal)?)?(indices|indexes|index|idx|idxs|inds)")
QUESTION_COLUMNS = ("id", "label", "answer", "design")
_VALUES_HEADER = re.compile(r"value|present")
_NUMBER_OR_NAME = r"(u?u?id|name|code|key|no|nr|num|number|idx|hash|path)?"
# One person or thing that gives several rows.
_INDIVIDUAL_HEADER = re.compile(
    r"(anon|source|parent|original)?(patient|pat|pt|subject|subj|participant|person|individual|animal|donor"
    r"|user|customer|client|author|speaker|artist|writer|student|lesion|slide|recording|rec|audio|file|video"
    rf"|album|document|doc|article|thread|conversation|dialog(ue)?){_NUMBER_OR_NAME}|mrn|pid"
)
# With few values, these are slices: the first visit and the second, or the treated group and the others.
_PLACE_OR_OCCASION_HEADER = re.compile(
    r"(group|cluster|site|hospital|clinic|cent(er|re)|school|household|family|station|camera|recorder|device"
    r"|deployment|location|plot|batch|scaffold|case|account|product|scan|exam|study|series|visit|encounter"
    rf"|admission|session){_NUMBER_OR_NAME}"
)
_ENDS_IN_ID = re.compile(r".*([\W_]u?(id|ID|Id)|[a-z]U?I[dD])")
# Words in the headers of columns that describe a row, its labels or its labelling, and so give no groups.
_ATTRIBUTE_WORD = re.compile(
    r"(label|class|tag|topic|genre|keyword|finding|concept|term|target|prediction|annotation|type)(s|es)?"
    r"|categor(y|ies)|species|taxon|common|scientific|diagnosis|lang|language|locale|country|region|state|city"
    r"|sex|gender|race|ethnicity|view|model|version|licen[cs]e|fold|split|seed|epoch|index|unnamed|rank"
    r"|annotator|rater|label+er|worker|reviewer|by|date|time|timestamp|year|month|week|day|hour|start|begin"
    r"|end|stop|onset|offset|frame|segment|text|sentence|title|caption|description|comments?|notes?|[xy](min|max)?"
)
_QUANTITY_WORD = re.compile(
    r"age|years|days|bmi|length|len|duration|size|weight|height|width|count|n|words|tokens|price|score"
)

# Words that say what a column holds, alone (`y_score`) or beside a label's name (`prob_cat`, `cat_true`).
SCORE, TRUTH = "score", "truth"
_KIND_WORDS = {
    SCORE: r"(?:(?:y|oof|pred|predicted)[_ ]?)?(?:pred(?:s|icted|ictions?)?|prob(?:a|s|as|ability|abilities)?"
    r"|scores?|logits?|conf(?:idence)?)|y_?hat|oof|p",
    TRUTH: r"(?:y_?)?true|(?:ground[_ ]?)?truth|labels?|targets?|actual|gt|y",
}
_AFFIX_PATTERNS = [
    (kind, re.compile(form.format(words), re.IGNORECASE))
    for form in (r"(?:{})(?P<label>)", r"(?:{})[_ .:-] ?(?P<label>.+)", r"(?P<label>.+?)[_ .:-](?:{})")
    for kind, words in _KIND_WORDS.items()
]
_MIN_WORDS_IN_SENTENCE = 5

_NOT_IN_KEYS = re.compile(r"[\W_]")
_FORMULA = re.compile(r"['\s]*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-][0-9]+(\.[0-9]+)?")


def folded(name: str) -> str:
    """Normalise a name, so that spellings that differ only in case, spacing or Unicode form are equal."""
    return " ".join((name if name.isascii() else unicodedata.normalize("NFKC", name)).casefold().split())


def header_key(header: str) -> str:
    """Reduce a header to its lower-case letters and digits, so that `Image ID` and `image_id` are equal."""
    return _NOT_IN_KEYS.sub("", header.casefold())


def heads_files(header: str) -> bool:
    return bool(_FILE_HEADER.fullmatch(header_key(header)))


def heads_ids(header: str) -> bool:
    return heads_files(header) or bool(_ID_HEADER.fullmatch(header_key(header)))


def ends_in_id(header: str) -> bool:
    return bool(_ENDS_IN_ID.fullmatch(header))


def heads_individuals(header: str) -> bool:
    return heads_files(header) or bool(_INDIVIDUAL_HEADER.fullmatch(header_key(header)))


def heads_groups(header: str) -> bool:
    return (
        heads_individuals(header)
        or ends_in_id(header)
        or bool(_PLACE_OR_OCCASION_HEADER.fullmatch(header_key(header)))
    )


def words_of(header: str) -> list[str]:
    """`PatientAge` and `patient_age` are both `patient` and `age`."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", header)]


def heads_quantity(header: str) -> bool:
    return any(map(_QUANTITY_WORD.fullmatch, words_of(header)))


def may_head_groups(header: str) -> bool:
    if heads_individuals(header):
        return True
    return not (heads_quantity(header) or any(map(_ATTRIBUTE_WORD.fullmatch, words_of(header))))


def heads_label_names(header: str) -> bool:
    return bool(_NAMES_HEADER.fullmatch(header_key(header)))


def heads_index(header: str) -> bool:
    return bool(_INDEX_HEADER.fullmatch(header_key(header)))


def heads_row_numbers(header: str) -> bool:
    return heads_index(header) or bool(_ROW_NUMBERS_HEADER.fullmatch(header_key(header)))


def heads_values(header: str) -> bool:
    return bool(_VALUES_HEADER.fullmatch(header_key(header))) or parse_header(header).label == ""


def heads_questions(header: Iterable[str]) -> bool:
    return set(QUESTION_COLUMNS) <= set(map(header_key, header))


class ParsedHeader(NamedTuple):
    kind: str | None  # SCORE, TRUTH, or None where the header is just a name
    pattern: str  # the header, with * for the label
    label: str


def parse_header(header: str) -> ParsedHeader:
    """Split a header into what it holds and the label it is about: `prob_cat` is the score of `cat`."""
    for kind, form in _AFFIX_PATTERNS:
        if match := form.fullmatch(header):
            start, end = match.span("label")
            pattern = f"{header[:start]}*{header[end:]}" if end > start else header
            return ParsedHeader(kind, pattern, match["label"])
    return ParsedHeader(None, "*", header)


def are_files(cells: Collection[str]) -> bool:
    """Whether most of the filled cells end in the extension of a known kind of file."""
    return 2 * sum(bool(split_suffix(cell)[1]) for cell in cells) > sum(map(bool, cells))


def are_sentences(cells: Collection[str]) -> bool:
    """Whether most of the filled cells have five words or more."""
    return 2 * sum(len(cell.split()) >= _MIN_WORDS_IN_SENTENCE for cell in cells) > sum(map(bool, cells))


def may_name_images(ids: Collection[str]) -> bool:
    """An image's id may lack its extension."""
    return not are_sentences(ids) and any(split_suffix(key)[1] in {"", *IMAGE_SUFFIXES} for key in ids)


def split_suffix(name: str) -> tuple[str, str]:
    """A name's stem and lower-case extension. The `.5` of `scan 1.5` is no extension."""
    stem, dot, ending = name.rpartition(".")
    suffix = dot + ending.lower()
    return (stem, suffix) if suffix in FILE_SUFFIXES else (name, "")


def natural_order(name: str) -> list[str | tuple[int, str]]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [(len(part), part) if index % 2 else part for index, part in enumerate(parts)]


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def counted(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"
