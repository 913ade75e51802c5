"""An item that nobody labelled is never read as having no label, and a guess that could be wrong stops."""

import json

import numpy as np
import pytest

import mlcc
from mlcc import InputError
from mlcc.data.reading import read_ids
from tests.data import samples
from tests.data.samples import ANNOTATIONS, LABELS, as_cells, cells, marks

IDS = [f"{row:02}.jpg" for row in range(40)]
FINISHED = np.tile(np.eye(3, dtype=int), (14, 1))[:40]
UNFINISHED = FINISHED * (np.arange(40) < 30)[:, None]


def json_lines(write, records):
    return write("\n".join(map(json.dumps, records)), "export.jsonl")


def unknown_where_empty(values):
    return np.where(values.any(axis=1, keepdims=True), values, np.nan)


@pytest.mark.parametrize("kind", ["coco", "cvat", "voc", "doccano"])
def test_an_export_of_unfinished_work_stops_and_each_way_on_is_right(tmp_path, kind):
    path = ANNOTATIONS[kind](tmp_path, IDS, LABELS, UNFINISHED)
    with pytest.raises(InputError, match=r"last 10 of its 40 .*blank='unknown'.*blank='absent'"):
        mlcc.read_labels(path)
    assert cells(mlcc.read_labels(path, blank="absent")) == as_cells(IDS, LABELS, UNFINISHED)
    expected = as_cells(IDS, LABELS, unknown_where_empty(UNFINISHED))
    assert cells(mlcc.read_labels(path, blank="unknown")) == expected
    assert read_ids(path) == IDS


@pytest.mark.parametrize("kind", ["coco", "cvat", "voc", "doccano", "yolo"])
def test_items_with_no_label_among_the_others_need_no_flag(tmp_path, kind):
    values = FINISHED * (np.arange(40) % 4 < 2)[:, None]
    table = mlcc.read_labels(ANNOTATIONS[kind](tmp_path, IDS, LABELS, values))
    assert (table.values.sum(), np.isnan(table.values).sum(), len(table)) == (20, 0, 40)


def test_yolo_images_with_no_text_file_are_background_only_while_they_are_few(tmp_path, write):
    for row, name in enumerate(IDS):
        write("", f"images/{name}")
        if row < 37:
            write(f"{row % 2} 0.5 0.5 0.1 0.1" * (row > 0), f"labels/{name[:2]}.txt")
    assert marks(mlcc.read_labels(tmp_path))["39.jpg"] == "00"
    for name in ("10.txt", "20.txt"):
        (tmp_path / "labels" / name).unlink()
    with pytest.raises(InputError, match="no text file for 5 of 40 images"):
        mlcc.read_labels(tmp_path)
    for blank, expected in [("unknown", ["00", "01", "??"]), ("absent", ["00", "01", "00"])]:
        found = marks(mlcc.read_labels(tmp_path, blank=blank))
        assert [found[name] for name in ("00.jpg", "01.jpg", "10.jpg")] == expected


@pytest.mark.parametrize("sparse", [False, True])
def test_a_fasttext_line_with_no_label(write, sparse):
    path = write("__label__a one\ntwo\n__label__b three\n", "train.txt")
    with pytest.raises(InputError, match="no __label__ in 1 line"):
        mlcc.read_labels(path, sparse=sparse)
    for blank, row in [("unknown", [np.nan, np.nan]), ("absent", [0, 0])]:
        values = mlcc.read_labels(path, blank=blank, sparse=sparse).values
        np.testing.assert_equal(values.toarray() if sparse else values, [[1, 0], row, [0, 1]])


def test_in_doccano_null_is_unknown_and_an_empty_list_has_no_label(write):
    spans = {"a": [[0, 1, "cat"]], "b": None, "c": [], "d": [[0, 1, "dog"]]}
    records = [{"id": key, "text": key, "label": label} for key, label in spans.items()]
    table = mlcc.read_labels(json_lines(write, [*records, {"id": "e", "text": "e"}]))
    assert marks(table) == {"a": "10", "b": "??", "c": "00", "d": "01", "e": "??"}


def test_fiftyone_null_stops_only_where_it_may_be_an_empty_list(write):
    def read(labels, **how):
        return marks(mlcc.read_labels(write(json.dumps({"labels": labels}), "labels.json"), **how))

    lists = {"a": ["cat"], "b": None}
    with pytest.raises(InputError, match="labels of 1 sample are null"):
        read(lists)
    assert [read(lists, blank=blank)["b"] for blank in ("unknown", "absent")] == ["?", "0"]
    assert read({"a": "cat", "b": None})["b"] == "?"
    assert read(lists | {"c": []}) == {"a": "1", "b": "?", "c": "0"}


def test_fiftyone_samples_with_a_null_list(write):
    lists = {"a.jpg": [{"label": "cat"}], "b.jpg": None, "c.jpg": []}
    records = [
        {"filepath": name, "truth": {"_cls": "Classifications", "classifications": labels}}
        for name, labels in lists.items()
    ]
    table = mlcc.read_labels(write(json.dumps({"samples": records}), "samples.json"))
    assert marks(table) == {"a.jpg": "1", "b.jpg": "?", "c.jpg": "0"}


def test_a_visual_genome_image_with_no_objects_is_unknown(write):
    images = [{"image_id": 1, "objects": [{"names": ["cat"]}]}, {"image_id": 2, "objects": []}]
    assert marks(mlcc.read_labels(write(json.dumps(images), "objects.json"))) == {"1.jpg": "1", "2.jpg": "?"}


def test_coco_predictions_are_true_labels_only_if_the_user_says_so(tmp_path):
    path = ANNOTATIONS["coco"](tmp_path, IDS, LABELS, FINISHED)
    document = json.loads(path.read_text())
    document["annotations"][3]["score"] = 0.4
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"predictions.*label_column='annotations'"):
        mlcc.read_labels(path)
    assert cells(mlcc.read_labels(path, label_column="annotations")) == as_cells(IDS, LABELS, FINISHED)


def test_label_studio_does_not_take_the_tasks_own_data_for_the_answers(write):
    header = "id,annotation_id,annotator,lead_time,text,category,q1\n"
    rows = [f"{row},{row},1,2,text {row},{'ab'[row % 2]},{('cat', 'dog')[row // 3]}\n" for row in range(1, 6)]
    path = write(header + "".join(rows))
    with pytest.raises(InputError, match=r"'category', 'q1'\. Choose with label_column="):
        mlcc.read_labels(path)
    assert list(marks(mlcc.read_labels(path, label_column="q1")).values()) == ["10", "10", "01", "01", "01"]


def test_labels_numbered_from_1_cannot_take_names_counted_from_0(write):
    with pytest.raises(InputError):
        mlcc.read_labels(write("1,2 1:0.5\n3 1:0.2\n", "train.svm"), names="a,b,c")


@pytest.mark.parametrize("kind", ["coco", "yolo", "doccano", "label studio csv", "prodigy choice", "arff"])
def test_annotations_in_a_legacy_encoding(tmp_path, kind):
    names = ["кот", "пёс", "цветок"]
    path = ANNOTATIONS[kind](tmp_path, samples.IDS, names, samples.TRUTH)
    for file in filter(lambda file: file.is_file(), tmp_path.rglob("*")):
        text = file.read_text(encoding="utf-8-sig")
        for letter in set("".join(names)):  # JSON and YAML may have escaped it
            text = text.replace(f"\\u{ord(letter):04x}", letter).replace(f"\\u{ord(letter):04X}", letter)
        file.write_text(text, encoding="cp1251")
    assert sorted(mlcc.read_labels(path, encoding="cp1251").labels) == names
    assert sorted(mlcc.read_labels(path).labels) != names
