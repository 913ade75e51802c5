"""FiftyOne's labels.json, of its classification and detection data sets, and its samples.json."""

from pathlib import Path
from typing import Any

from mlcc.console import note
from mlcc.data.annotations.content import open_content
from mlcc.data.annotations.splits import SPLIT, is_split_name, joined
from mlcc.data.annotations.tasks import chosen_questions, named_questions, text_fields
from mlcc.data.annotations.unlabelled import check_blank_is_stated
from mlcc.data.names import counted
from mlcc.data.options import ReadOptions
from mlcc.data.presence import Annotated, from_annotated
from mlcc.data.table import Table
from mlcc.errors import InputError, listed
from mlcc.flags import typed

_LISTS = ("classifications", "detections", "polylines", "keypoints")


def fits(path: Path, content: Any) -> bool:
    if content is None:
        return (path / "samples.json").is_file() and (path / "metadata.json").is_file()
    if not isinstance(content, dict):
        return False
    if isinstance(samples := content.get("samples"), list):
        return bool(samples) and isinstance(samples[0], dict) and "filepath" in samples[0]
    return isinstance(content.get("labels"), dict) and content.keys() <= {"classes", "labels", "info"}


def read(path: Path, content: Any, options: ReadOptions) -> Table:
    content = open_content(path / "samples.json", options.encoding) if content is None else content
    if "samples" in content:
        classes, images = None, _samples(path, content["samples"], options)
    else:
        classes = [str(name).strip() for name in content.get("classes") or []] or None
        targets = {key: _listed(target) for key, target in content["labels"].items()}
        if not named_questions(path, ["labels"], options) and any(map(_is_predicted, targets.values())):
            raise _predictions(path, "labels")
        images = [_image(key, labels, classes) for key, labels in targets.items()]
        if _null_may_be_empty(list(content["labels"].values())):
            nulls = counted(list(targets.values()).count(None), "sample")
            items = f"the labels of {nulls} are null, which FiftyOne writes for an empty list too"
            check_blank_is_stated(path, items, options)
    if (unlabelled := sum(image.absent is not None for image in images)) and options.blank is None:
        note(f"{path}: {counted(unlabelled, 'sample')} with null for labels read as unknown.")
    return from_annotated(images, classes, path)


def _null_may_be_empty(targets: list[Any]) -> bool:
    """In labels.json an empty list of classifications is null, whereas one of detections is []."""
    lists = [target for target in targets if isinstance(target, list)]
    has_boxes = any(isinstance(label, dict) and "bounding_box" in label for each in lists for label in each)
    return None in targets and bool(lists) and all(lists) and not has_boxes


def _samples(path: Path, samples: list[dict[str, Any]], options: ReadOptions) -> list[Annotated]:
    names = dict.fromkeys(name for sample in samples for name in sample if _labels(sample[name]) is not None)
    predicted = [name for name in names if any(_is_predicted(_labels(each.get(name))) for each in samples)]
    true = [name for name in names if name not in predicted]
    chosen = named_questions(path, [*names, "tags"], options) or chosen_questions(path, true, options)
    if predicted and not chosen:
        raise _predictions(path, predicted[0])
    if left_out := [name for name in predicted if name not in chosen]:
        note(f"{path}: left out {listed(left_out)}, whose confidences mark them as predictions.")
    images = []
    for sample in samples:
        tags = sample.get("tags") or []
        lists = [tags if name == "tags" else _labels(sample.get(name)) for name in chosen]
        labels = [label for each in lists for label in each or []]
        image = _image(sample["filepath"], labels, None)
        image.absent = set() if None in lists else None
        image.fields = text_fields(sample)
        image.fields.setdefault(SPLIT, joined(filter(is_split_name, tags)))
        images.append(image)
    return images


def _labels(field: Any) -> list[Any] | None:
    """None for a field that is unset, or that holds no labels."""
    if not isinstance(field, dict) or "_cls" not in field:
        return None
    if field["_cls"].lower() in _LISTS:
        return _listed(field.get(field["_cls"].lower(), []))
    return [field] if field.get("label") is not None else None


def _listed(target: Any) -> list[Any] | None:
    return target if target is None or isinstance(target, list) else [target]


def _is_predicted(labels: list[Any] | None) -> bool:
    return any(
        isinstance(label, dict) and label.get("confidence") not in (None, 0, 1) for label in labels or []
    )


def _predictions(path: Path, field: str) -> InputError:
    return InputError(
        f"{path}: FiftyOne's field {field!r} has confidences, as a model's predictions do. Export the field "
        f"of true labels, or if people have checked these, pass {typed('--label-column', field)}."
    )


def _image(key: str, labels: list[Any] | None, classes: list[str] | None) -> Annotated:
    image = Annotated(key.strip(), absent=set() if labels is None else None)
    for label in labels or []:
        name = label["label"] if isinstance(label, dict) else label
        if not isinstance(name, str | int):
            raise TypeError(f"{key!r} has {str(name)[:60]} for a label")
        if classes and isinstance(name, int) and 0 <= name < len(classes):
            name = classes[name]
        # A confidence of 0 is how FiftyOne keeps a label that was verified as absent.
        if not isinstance(label, dict) or label.get("confidence") != 0:
            image.present.add(str(name).strip())
    return image
