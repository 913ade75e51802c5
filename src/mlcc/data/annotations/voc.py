"""Pascal VOC: an XML file per image. A label whose objects are all `difficult` is unknown."""

import re
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element

from mlcc.console import progress
from mlcc.data.annotations.splits import SPLIT, joined
from mlcc.data.folders import files_in
from mlcc.data.names import split_suffix
from mlcc.data.options import ReadOptions
from mlcc.data.parsing import read_text, read_xml
from mlcc.data.presence import Annotated, from_annotated
from mlcc.data.table import Table
from mlcc.errors import InputError


def fits(path: Path, content: Any) -> bool:
    if content is None and path.is_dir():
        files = files_in(_folder(path), {".xml"})
        content = read_xml(_folder(path) / files[0]) if files else None
    return isinstance(content, Element) and content.tag == "annotation"


def read(path: Path, content: Any, options: ReadOptions) -> Table:
    if content is not None:
        return from_annotated([_image(content, path, path.name)], None, path)
    folder = _folder(path)
    files, images = files_in(folder, {".xml"}), []
    splits = _splits(
        folder.resolve().parent / "ImageSets" if folder.name == "Annotations" else folder / "ImageSets",
        options.encoding,
    )
    with progress("Reading annotations", len(files)) as advance:
        for name in files:
            images.append(_image(read_xml(folder / name), folder / name, name))
            images[-1].fields[SPLIT] = joined(splits.get(name[: -len(".xml")], []))
            advance(1)
    return from_annotated(images, None, path)


def is_data_set(path: Path) -> bool:
    """Whether this is the folder above `Annotations`. Its other folders hold masks, which are images too."""
    return _folder(path) != path and fits(path, None)


def _splits(image_sets: Path, encoding: str | None) -> dict[str, list[str]]:
    """The lists that name each image. Those for one class, as `cat_train.txt`, have a second column."""
    folder = image_sets / "Main" if (image_sets / "Main").is_dir() else image_sets
    splits = defaultdict(list)
    for file in files_in(folder, {".txt"}, deep=False):
        lines = [line.strip() for line in read_text(folder / file, encoding).splitlines() if line.strip()]
        if not all(re.search(r"\s-?[01]$", line) for line in lines):
            for line in lines:
                splits[split_suffix(line)[0]].append(file[: -len(".txt")])
    return splits


def _folder(path: Path) -> Path:
    return path / "Annotations" if (path / "Annotations").is_dir() else path


def _image(root: Element, path: Path, name: str) -> Annotated:
    if root.tag != "annotation":
        raise InputError(f"{path} is not a Pascal VOC annotation, as the files beside it are. Move it away.")
    # `filename` goes stale when files are renamed, so the XML file's own name decides.
    stem = PurePosixPath(name).with_suffix("")
    stated = root.findtext("filename", "").strip().replace("\\", "/").rpartition("/")[2]
    image = Annotated(str(stem.with_name(stated) if split_suffix(stated)[0] == stem.name else stem))
    for thing in root.iterfind("object"):
        label = thing.findtext("name", "").strip()
        if not label:
            raise InputError(f"{path} has an object with no name. Name or delete it.")
        difficult = thing.findtext("difficult", "").strip().lower() in ("1", "1.0", "true")
        (image.unknown if difficult else image.present).add(label)
    return image
