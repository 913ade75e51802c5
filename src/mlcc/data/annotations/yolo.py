"""YOLO: a text file per image, whose lines each start with a label's number."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlcc.console import detail, note, progress
from mlcc.data.annotations.content import DESCRIPTIONS
from mlcc.data.annotations.splits import SPLIT, is_split_name, joined
from mlcc.data.annotations.unlabelled import check_blank_is_stated
from mlcc.data.folders import files_in
from mlcc.data.names import IMAGE_SUFFIXES, counted, split_suffix
from mlcc.data.options import ReadOptions
from mlcc.data.parsing import parsing, read_text
from mlcc.data.presence import Annotated, from_annotated
from mlcc.data.table import Table
from mlcc.errors import InputError

_MAX_BACKGROUND_SHARE = 0.1  # of the images, as Ultralytics recommends
_NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels")
_NOT_ANNOTATIONS = re.compile(
    r"(classes|labels|autosplit_.*|(train|val|valid|test|trainval)(-dev)?([0-9]{4})?|readme.*|license.*)\.txt"
)
_LINE = re.compile(r"([0-9]{1,9})(?:\.0*)?(?:\s+[-+0-9.,eE]+){4,}")


def fits(path: Path, content: Any) -> bool:
    if content is not None and _folder(path) == path:
        return False
    starts = (_start(_folder(path) / name) for name in _label_files(_folder(path)))
    return any(not start or re.match(r"[0-9.]+[ \t]+[-+.0-9]", start) for start in starts)


def read(path: Path, content: Any, options: ReadOptions) -> Table:
    folder = _folder(path)
    files, names = _label_files(folder), _names(path, options.encoding)
    if names is None and not options.names:
        note(f"{path}: found no data.yaml, .names file or classes.txt, so the labels keep their numbers.")
    by_subfolder: dict[str, list[str]] = defaultdict(list)
    for subfolder, _, name in (file.rpartition("/") for file in files):
        by_subfolder[subfolder].append(name)
    images: list[Annotated] = []
    extras: dict[float, Path] = {}
    with progress("Reading annotations", len(files)) as advance:
        for subfolder in sorted(by_subfolder):
            several = len(by_subfolder) > 1 and subfolder
            prefix = f"{_for_images(Path(subfolder)).as_posix()}/" if several else ""
            for image in _images(folder / subfolder, by_subfolder[subfolder], names, extras):
                images.append(replace(image, id=prefix + image.id, fields={SPLIT: _split(subfolder)}))
                advance(1)
    _refuse_predictions(extras)
    if len({image.fields[SPLIT] for image in images}) == 1:
        _take_splits_from_lists(folder, images, options.encoding)
    _settle_images_without_files(path, images, options)
    return from_annotated(images, None if names is None else names.values(), path)


def _settle_images_without_files(path: Path, images: list[Annotated], options: ReadOptions) -> None:
    """YOLO takes them for background. Where they are many, they are as likely to be unlabelled."""
    without = [image for image in images if image.absent is not None]
    if len(without) > max(1, _MAX_BACKGROUND_SHARE * len(images)):
        check_blank_is_stated(
            path, f"there is no text file for {len(without):,} of {len(images):,} images", options
        )
    elif without and options.blank is None:
        note(f"{path}: {counted(len(without), 'image')} with no text file read as having no label.")
    if options.blank != "unknown":
        for image in without:
            image.absent = None


def image_folders(path: Path) -> list[Path]:
    """Where the ids of `read` start from, for a path that may be YOLO's."""
    folder = _folder(path)
    subfolders = {name.rpartition("/")[0] for name in _label_files(folder)} if folder.is_dir() else set()
    labels = (folder / subfolders.pop() if len(subfolders) == 1 else folder).resolve()
    return [_for_images(labels), labels]


def _folder(path: Path) -> Path:
    return path.parent if path.suffix.lower() in DESCRIPTIONS and path.is_file() else path


def _label_files(folder: Path) -> list[str]:
    return [
        name
        for name in files_in(folder, {".txt"})
        if not _NOT_ANNOTATIONS.fullmatch(name.rpartition("/")[2].lower())
        and ("labels" in (folder / name).parts or not _lists_images(folder / name))
    ]


def _start(file: Path) -> str:
    """The first line with anything in it, decoded roughly: this runs on every file of a data set."""
    with file.open("rb") as stream:
        start = stream.read(1000).decode("ascii", "ignore")
    return start.replace("\0", "").strip().partition("\n")[0].strip()


def _lists_images(file: Path) -> bool:
    return split_suffix(_start(file))[1] in IMAGE_SUFFIXES


def _split(subfolder: str) -> str:
    """`train`, for `labels/train/site1` as for `train/labels`."""
    parts = [part for part in subfolder.split("/") if part != "labels"] or [""]
    return next(filter(is_split_name, parts), parts[0])


def _take_splits_from_lists(folder: Path, images: list[Annotated], encoding: str | None) -> None:
    """Darknet and Ultralytics' autosplit list each split's images in a text file."""
    splits: dict[str, list[str]] = {split_suffix(image.id)[0]: [] for image in images}
    for file in files_in(folder, {".txt"}, deep=False):
        for line in read_text(folder / file, encoding).splitlines() if _lists_images(folder / file) else []:
            parts = split_suffix(line.strip().replace("\\", "/"))[0].split("/")
            tails = ("/".join(parts[start:]) for start in range(len(parts)))
            if key := next((tail for tail in tails if tail in splits), None):
                splits[key].append(file[: -len(".txt")].removeprefix("autosplit_"))
    if any(splits.values()):
        for image in images:
            image.fields[SPLIT] = joined(splits[split_suffix(image.id)[0]])


def _refuse_predictions(extras: dict[float, Path]) -> None:
    """The number left over after a line's points is a confidence, unless it is a visibility or an angle."""
    if all(0 <= value <= 1 for value in extras) and (unsure := [value for value in extras if 0 < value < 1]):
        raise InputError(
            f"{extras[unsure[0]]} has a line that ends in the confidence {unsure[0]}, so these are a YOLO "
            "model's predictions and not true labels. Give the data set's own folder of labels."
        )


def _for_images(labels: Path) -> Path:
    """Ultralytics keeps images where the last `labels` of the path reads `images`."""
    parts = list(labels.parts)
    for at in reversed(range(len(parts))):
        if parts[at] == "labels":
            return Path(*parts[:at], "images", *parts[at + 1 :])
    return labels


def _images(
    folder: Path, files: list[str], names: dict[int, str] | None, extras: dict[float, Path]
) -> Iterator[Annotated]:
    places = (folder, _for_images(folder.resolve()))
    pictures = {
        split_suffix(name)[0]: name
        for place in places
        for name in files_in(place, IMAGE_SUFFIXES, deep=False)
    }
    for name in files:
        stem = name[: -len(".txt")]
        yield Annotated(pictures.pop(stem, stem), set(_present(folder / name, names, extras)))
    yield from (Annotated(name, absent=set()) for name in pictures.values())


def _present(file: Path, names: dict[int, str] | None, extras: dict[float, Path]) -> Iterator[str]:
    """`extras` gains the last number of each line that has one more than pairs of coordinates."""
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if not line.strip():
            continue
        if not (match := _LINE.fullmatch(line.strip())):
            raise InputError(
                f"{file}, line {number} is {line[:60]!r}, but a YOLO line is a label's number and at least "
                "four coordinates. Correct it, or move the file away if it is no annotation."
            )
        if len(words := line.split()) % 2 == 0:
            extras.setdefault(float(words[-1].replace(",", ".")), file)
        label = int(match[1])
        if names is not None and label not in names:
            raise InputError(
                f"{file}, line {number} has label {label}, and the list of names has only "
                f"{counted(len(names), 'name')}, counted from 0. Add the name."
            )
        yield str(label) if names is None else names[label]


def _names(path: Path, encoding: str | None) -> dict[int, str] | None:
    """From the nearest list of names, which may lie two folders up, or beside `labels` if that is further."""
    folder = _folder(path).resolve()
    beside_labels = [parent.parent for parent in folder.parents if parent.name == "labels"][:1]
    files = [path] if path.is_file() else []
    for place in [folder, folder / "labels", *folder.parents[:2], *beside_labels]:
        found = files_in(place, {".yaml", ".yml", ".names", ".txt", ".labels"}, deep=False)
        files += [place / name for name in found if name in _NAME_LISTS or name.endswith(DESCRIPTIONS)]
    for file in files:
        if names := _listed_names(file, encoding):
            detail(f"{path}: the label names are from {file}.")
            return names
    return None


def _listed_names(file: Path, encoding: str | None) -> dict[int, str] | None:
    if file.suffix.lower() == ".data":
        return None
    if file.suffix.lower() in (".yaml", ".yml"):
        import yaml

        with parsing(file, "YAML"):
            # This loader keeps every scalar as text, so the label `no` does not turn into False.
            document = yaml.load(read_text(file, encoding), yaml.BaseLoader)
        names = document.get("names") if isinstance(document, dict) else None
    else:
        names = read_text(file, encoding).rstrip().splitlines()
    if not isinstance(names, list | dict):
        return None
    numbered = {
        int(key): name for key, name in (names.items() if isinstance(names, dict) else enumerate(names))
    }
    if not all(isinstance(name, str) and name.strip() for name in numbered.values()):
        raise InputError(f"{file} has an entry that is empty or not a name. Give each label one name.")
    return {number: numbered[number].strip() for number in sorted(numbered)}
