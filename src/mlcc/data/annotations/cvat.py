"""CVAT's XML for images. Shapes of every kind count, and so do tags."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from mlcc.console import note
from mlcc.data.annotations.splits import SPLIT
from mlcc.data.annotations.tasks import named_questions
from mlcc.data.options import ReadOptions
from mlcc.data.presence import Annotated, from_annotated
from mlcc.data.table import Table
from mlcc.errors import InputError, listed
from mlcc.flags import typed


def fits(path: Path, content: Any) -> bool:
    return isinstance(content, Element) and content.tag == "annotations"


def read(path: Path, content: Any, options: ReadOptions) -> Table:
    if content.find("track") is not None:
        raise InputError(f"{path} holds video tracks. Export the task as 'CVAT for images'.")
    declared = [
        label.findtext("name", "").strip()
        for label in content.iterfind("meta//labels/label")
        if not label.findtext("parent")  # a skeleton's points
    ]
    elements = content.findall("image")
    images = [
        Annotated(
            element.attrib["name"].strip(),
            set(map(_label, element)) - {""},
            fields={SPLIT: element.get("subset", "").strip()},
        )
        for element in elements
    ]
    checkboxes = _checkboxes(content)
    owners = named_questions(path, checkboxes, options)
    # A single label that every image has is only there to carry its checkboxes.
    if len(declared) == 1 and all(image.present for image in images):
        owners = list(checkboxes)
    if not owners:
        if checkboxes:
            note(
                f"{path}: the checkboxes of {listed(checkboxes)} are not read. To read them as the labels, "
                f"pass {typed('--label-column', next(iter(checkboxes)))}."
            )
        return from_annotated(images, declared or None, path)
    note(f"{path}: the labels are the checkboxes of {listed(owners)}.")
    names = [name for owner in owners for name in checkboxes[owner]]
    for image, element in zip(images, elements, strict=True):
        image.present = {
            name for shape in element if _label(shape) in owners for name in _ticked(shape)
        } & set(names)
    return from_annotated(images, names, path)


def _label(shape: Element) -> str:
    return shape.get("label", "").strip()


def _checkboxes(root: Element) -> dict[str, list[str]]:
    """Of each label that has some."""
    names = {
        label.findtext("name", "").strip(): [
            attribute.findtext("name", "").strip()
            for attribute in label.iterfind("attributes/attribute")
            if attribute.findtext("input_type", "").strip() == "checkbox"
        ]
        for label in root.iterfind("meta//labels/label")
    }
    return {label: boxes for label, boxes in names.items() if boxes}


def _ticked(shape: Element) -> list[str]:
    attributes = shape.iterfind("attribute")
    return [
        each.get("name", "").strip() for each in attributes if (each.text or "").strip().lower() == "true"
    ]
