"""From ids to image files."""

import os
from pathlib import Path

from mlcc.console import note
from mlcc.data.annotations import label_studio, voc, yolo
from mlcc.data.annotations.content import DESCRIPTIONS
from mlcc.data.folders import files_in
from mlcc.data.ids import match_ids
from mlcc.data.images.decode import find_bad_images
from mlcc.data.names import IMAGE_SUFFIXES
from mlcc.data.options import ReadOptions
from mlcc.data.reading import DEFAULTS, read_ids
from mlcc.data.sources import check_exists
from mlcc.data.table import Table
from mlcc.errors import InputError, quoted

AUDIO_SUFFIXES = {".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac", ".wma", ".aif", ".aiff"}
_USUAL_FOLDERS = ("images", "Images", "JPEGImages", "VG_100K", "VG_100K_2")


def locate_images(table: Table, table_path: str | Path, images_dir: str | Path | None = None) -> list[Path]:
    """A path for each row; for an image that is missing, the path where it was expected."""
    if table.ids is None:
        raise InputError(
            f"{table.source} has no column that names the images. Choose one with --id COLUMN. For other "
            f"inputs, pass --text COLUMN or --embeddings FILE."
        )
    return _locate(table.ids, Path(table_path), images_dir)


def list_images(
    path: str | Path,
    images_dir: str | Path | None = None,
    options: ReadOptions = DEFAULTS,
    *,
    in_folder: bool = False,
) -> tuple[list[str], list[Path]]:
    """The ids and paths of an image, of the images in a folder, or of those that a table names.

    An image of a folder has its whole path as its id, or with `in_folder` its path within that folder.
    """
    path = Path(path)
    check_not_audio([path.name], path)
    if path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir():
        return [path.as_posix()], [path if path.exists() or images_dir is None else images_dir / path]
    check_exists(path)
    by_annotations = options.split is not None or voc.is_data_set(path)
    if path.is_dir() and not by_annotations and (images_dir is None or not files_in(path, {".xml", ".txt"})):
        if names := files_in(path, IMAGE_SUFFIXES):
            paths = [path / name for name in names]
            return names if in_folder else [file.as_posix() for file in paths], paths
        check_not_audio(files_in(path, AUDIO_SUFFIXES), path)
        if not files_in(path, {".xml", ".txt", ".json", ".csv"}):
            raise InputError(f"{path} holds no images.")
    elif path.is_file() and not find_bad_images([path]):  # an image by its content alone
        return [path.as_posix()], [path]
    ids = read_ids(path, options)
    return ids, _locate(ids, path, images_dir)


def check_not_audio(ids: list[str], source: Path) -> None:
    """An id may be a recording and the times of a clip."""
    if ids and all(Path(key.partition(" | ")[0]).suffix.lower() in AUDIO_SUFFIXES for key in ids):
        raise InputError(
            f"{source} gives audio, such as {quoted(ids[0])}, and mlcc reads only images, texts and vectors. "
            "Turn each clip into a vector with an audio model, and train on those with --embeddings FILE."
        )


def _locate(ids: list[str], table_path: Path, images_dir: str | Path | None) -> list[Path]:
    check_not_audio(ids, table_path)
    if images_dir is not None and not Path(images_dir).is_dir():
        raise InputError(f"{images_dir} is not a folder. Give --images the folder that holds the images.")
    base = Path(images_dir or (table_path if table_path.is_dir() else table_path.parent))
    written = [key.replace("\\", "/") for key in ids]
    paths = [base / key if images_dir is None else _within(base, key) for key in written]
    exists = list(map(os.path.isfile, paths))
    if all(exists):
        return paths
    # Where some ids are plain paths, a file of the same name in another folder is another image.
    if any(exists) or images_dir is None:
        paths = _in_own_folders(paths, exists, table_path)
        if any(map(os.path.isfile, paths)):
            return paths
    for root, folders in [(base, [""])] if images_dir else _usual_places(table_path, base):
        files = [f"{folder}{name}" for folder in folders for name in files_in(root / folder, IMAGE_SUFFIXES)]
        matches = match_ids(ids, files, table_path, root)
        if all(match is None for match in matches):
            matches = match_ids(ids, list(map(label_studio.without_upload_prefix, files)), table_path, root)
        if any(match is not None for match in matches):
            if images_dir is None:
                note(f"{table_path}: found the images in {root / folders[0]}. For others, pass --images.")
            return [
                _within(root / folders[0], key) if match is None else root / files[match]
                for key, match in zip(written, matches, strict=True)
            ]
    return paths


def _within(folder: Path, key: str) -> Path:
    """The path that an id names in the folder. An id that leads out of it is taken as relative to it.

    The ids may come from anyone's file, and the images end up in reports. Links in the folder are followed,
    since its owner put them there.
    """
    path = Path(os.path.normpath(key))
    if not path.anchor and os.pardir not in path.parts:
        return folder / path
    whole = Path(os.path.abspath(folder / path))  # noqa: PTH100 (Path.resolve would follow links)
    for root in (os.path.abspath(folder), folder.resolve()):  # noqa: PTH100
        if whole.is_relative_to(root):
            return folder / whole.relative_to(root)
    return folder.joinpath(*(part for part in path.parts if part not in (path.anchor, os.pardir)))


def _in_own_folders(paths: list[Path], exists: list[bool], source: Path) -> list[Path]:
    """Find files whose ids lack the extension, or differ from the name in case."""
    rows_by_folder: dict[Path, list[int]] = {}
    for row, path in enumerate(paths):
        if not exists[row]:
            rows_by_folder.setdefault(path.parent, []).append(row)
    paths = list(paths)
    for folder, rows in rows_by_folder.items():
        files = files_in(folder, IMAGE_SUFFIXES, deep=False) if os.path.isdir(folder) else []  # noqa: PTH112
        matches = match_ids([paths[row].name for row in rows], files, source, folder)
        for row, match in zip(rows, matches, strict=True):
            if match is not None:
                paths[row] = folder / files[match]
    return paths


def _usual_places(table_path: Path, base: Path) -> list[tuple[Path, list[str]]]:
    """Where data sets keep their images: a root, and the folders in it. Searching further could be slow."""
    places = []
    if (table_path.is_dir() and not voc.is_data_set(table_path)) or table_path.suffix.lower() in DESCRIPTIONS:
        places = [(folder, [""]) for folder in yolo.image_folders(table_path)]
    # COCO's annotations/instances_val2014.json goes with val2014.
    own_folder = table_path.stem.rpartition("_")[2]
    for root in (base, base / os.pardir):
        for names in ([own_folder], _USUAL_FOLDERS):
            folders = {
                (root / name).resolve(): f"{name}/" for name in names if name and (root / name).is_dir()
            }
            if folders:
                places.append((root, list(folders.values())))
    if (base / "data").is_dir():  # FiftyOne's
        places.append((base, ["data/"]))
    return places
