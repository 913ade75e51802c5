"""COCO JSON, and LVIS, whose images list the labels that were checked."""

from pathlib import Path
from typing import Any

from mlcc.console import note
from mlcc.data.annotations.content import first_keys
from mlcc.data.annotations.tasks import named_questions
from mlcc.data.options import ReadOptions
from mlcc.data.presence import Annotated, from_annotated
from mlcc.data.table import Table
from mlcc.errors import InputError, listed
from mlcc.flags import typed


def fits(path: Path, content: Any) -> bool:
    if not (isinstance(content, dict) and "images" in content):
        return False
    return bool({"categories", "annotations"} & set(content)) or "file_name" in first_keys(content["images"])


def read(path: Path, content: Any, options: ReadOptions) -> Table:
    images = _by_id(path, "image", [(entry["id"], _image(entry)) for entry in content["images"]])
    if not {"categories", "annotations"} <= content.keys():
        note(f"{path} lists images, and lacks the annotations or the categories that would label them.")
        return from_annotated(list(images.values()), [], path)
    categories = sorted(content["categories"], key=lambda category: int(category["id"]))
    names = _by_id(path, "category", [(entry["id"], _text(entry["name"])) for entry in categories])
    for annotation in content["annotations"]:
        image = _look_up(path, images, annotation, "image_id")
        for part in annotation.get("segments_info", [annotation]):  # panoptic files nest them
            image.present.add(_look_up(path, names, part, "category_id"))
    for entry in content["images"]:
        if "neg_category_ids" in entry:
            images[_key(entry["id"])].absent = {names[_key(number)] for number in entry["neg_category_ids"]}
    are_checked = named_questions(path, ["annotations"], options)
    if not are_checked and any(each.get("score") not in (None, 0, 1) for each in content["annotations"]):
        raise InputError(
            f"{path} has annotations with a score, as a model's predictions do. Give the file of true "
            f"labels, or if people have checked these, pass {typed('--label-column', 'annotations')}."
        )
    in_use = set(options.expected).union(*(image.present for image in images.values()))
    if roots := _roots(categories) - in_use:
        note(f"{path}: left out {listed(roots)}, which is only the supercategory of the others.")
    return from_annotated(list(images.values()), [name for name in names.values() if name not in roots], path)


def _roots(categories: list[dict[str, Any]]) -> set[str]:
    """Roboflow puts the project itself first, as a category above the real ones."""
    parents = {entry.get("supercategory") for entry in categories[1:]}
    first = [entry for entry in categories[:1] if entry.get("supercategory") == "none"]
    roots = {_text(entry["name"]) for entry in first if entry["name"] in parents}
    return roots - {_text(entry["name"]) for entry in categories[1:]}


def _image(entry: dict[str, Any]) -> Annotated:
    return Annotated(_file(entry), fields={"image_id": _key(entry["id"])})


def _file(image: dict[str, Any]) -> str:
    name = image["coco_url"].rpartition("/")[2] if "file_name" not in image and "coco_url" in image else None
    return _text(name or image["file_name"])


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip()


def _by_id(path: Path, kind: str, entries: list[tuple[Any, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for number, entry in entries:
        if found.setdefault(_key(number), entry) != entry:
            raise InputError(f"{path}: the {kind} id {number!r} is given twice. Give each {kind} its own.")
    return found


def _look_up(path: Path, entries: dict[str, Any], annotation: dict[str, Any], field: str) -> Any:
    if (key := _key(annotation[field])) not in entries:
        raise InputError(
            f"{path}: annotation {annotation.get('id')} has {field} {annotation[field]!r}, which the file "
            "does not list. Add it, or delete the annotation."
        )
    return entries[key]


def _key(number: Any) -> str:
    """Tools write the same id as 7, 7.0 and "7"."""
    return str(number).removesuffix(".0")
