"""One small data set, saved in every format by code that shares nothing with the readers."""

import csv
import gzip
import json
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import openpyxl
import pandas as pd

IDS = ["a.jpg", "b.jpg", "c.jpg", "d.jpg"]
LABELS = ["cat", "dog", "potted plant"]
TRUTH = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 0], [0, 1, 1]])


def cells(table):
    """The table as a mapping, in which the order of rows and columns is nothing and unknown is None."""
    return as_cells(table.ids, table.labels, table.values)


def as_cells(ids, labels, values):
    return {
        (key, label): None if np.isnan(value) else value
        for key, row in zip(ids, np.asarray(values, float).tolist(), strict=True)
        for label, value in zip(labels, row, strict=True)
    }


def _wide(ids, labels, values):
    rows = ([None if value != value else value for value in row] for row in values.tolist())
    return [["image", *labels], *([key, *row] for key, row in zip(ids, rows, strict=True))]


def _long(ids, labels, values):
    pairs = as_cells(ids, labels, values).items()
    return [["image", "label", "value"], *([key, label, value] for (key, label), value in pairs)]


def _present(ids, labels, values):
    return {key: [labels[at] for at in np.flatnonzero(row)] for key, row in zip(ids, values, strict=True)}


def _lists(join):
    return lambda *data: [
        ["image", "labels"],
        *([key, join(names)] for key, names in _present(*data).items()),
    ]


def _pairs(*data):
    return [
        ["image", "label"],
        *([key, name] for key, names in _present(*data).items() for name in names or [""]),
    ]


VALUE_LAYOUTS = {"wide": _wide, "long": _long}
PRESENCE_LAYOUTS = {"bars": _lists("|".join), "python": _lists(repr), "pairs": _pairs}


def _text(name, encoding="utf-8", opener=open, **dialect):
    def save(folder, rows):
        with opener(folder / name, "wt", encoding=encoding, newline="") as file:
            csv.writer(file, **dialect).writerows(rows)
        return folder / name

    return save


def _parquet(folder, rows):
    pd.DataFrame(rows[1:], columns=rows[0]).to_parquet(folder / "t.parquet")
    return folder / "t.parquet"


def _workbook(folder, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


def _json_lines(folder, rows):
    lines = (json.dumps(dict(zip(rows[0], row, strict=True))) for row in rows[1:])
    return _saved(folder / "t.jsonl", "\n".join(lines))


def _json(folder, rows):
    return _saved(folder / "t.json", json.dumps([dict(zip(rows[0], row, strict=True)) for row in rows[1:]]))


def _saved(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


SHEETS = {
    "csv": _text("t.csv"),
    "tsv": _text("t.tsv", delimiter="\t"),
    "semicolons": _text("t.csv", "utf-8-sig", delimiter=";", quoting=csv.QUOTE_ALL),
    "utf-16": _text("t.txt", "utf-16", delimiter="\t"),
    "gzip": _text("t.csv.gz", opener=gzip.open),
    "parquet": _parquet,
    "workbook": _workbook,
    "jsonl": _json_lines,
    "json": _json,
}


def npz(folder, ids, labels, values):
    np.savez_compressed(folder / "t.npz", values=values, ids=ids, labels=labels)
    return folder / "t.npz"


def _coco(folder, ids, labels, values):
    document = {
        "images": [{"id": row + 10, "file_name": key} for row, key in enumerate(ids)],
        "categories": [{"id": 2 * at + 1, "name": name} for at, name in reversed(list(enumerate(labels)))],
        "annotations": [
            {"image_id": row + 10, "category_id": 2 * at + 1, "segmentation": [[0, 0, 1, 1]]}
            for row, at in np.argwhere(values).tolist()
        ],
    }
    return _saved(folder / "instances.json", json.dumps(document))


def _cvat(folder, ids, labels, values):
    declared = "".join(f"<label><name>{escape(name)}</name></label>" for name in labels)
    images = "".join(
        f"<image name={quoteattr(key)}>{''.join(f'<box label={quoteattr(name)}/>' for name in names)}</image>"
        for key, names in _present(ids, labels, values).items()
    )
    text = f"<annotations><meta><task><labels>{declared}</labels></task></meta>{images}</annotations>"
    return _saved(folder / "annotations.xml", text)


def _voc(folder, *data):
    for key, names in _present(*data).items():
        objects = "".join(f"<object><name>{escape(name)}</name></object>" for name in names)
        text = f"<annotation><filename>{escape(key)}</filename>{objects}</annotation>"
        _saved((folder / "Annotations" / key).with_suffix(".xml"), text)
    return folder


def _yolo(folder, ids, labels, values):
    _saved(folder / "data.yaml", f"names: {json.dumps(labels, ensure_ascii=False)}")
    for key, row in zip(ids, values, strict=True):
        _saved(folder / "images" / key, "")
        lines = "".join(f"{at} 0.5 0.5 0.1 0.1\n" for at in np.flatnonzero(row))
        _saved((folder / "labels" / key).with_suffix(".txt"), lines)
    return folder


def _open_images(folder, *data):
    rows = [[key, "verification", label, int(value)] for (key, label), value in as_cells(*data).items()]
    return _text("labels.csv")(folder, [["ImageID", "Source", "LabelName", "Confidence"], *rows])


ANNOTATIONS = {"coco": _coco, "cvat": _cvat, "voc": _voc, "yolo": _yolo, "open images": _open_images}
