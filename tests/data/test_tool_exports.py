"""The exports of annotation tools: what was not answered is unknown, and what a model said is no truth."""

import json

import pandas as pd
import pytest

from mlcc import InputError, read_labels, read_scores
from mlcc.data.images.locate import locate_images
from mlcc.data.pairs import read_scored
from tests.data.samples import ANNOTATIONS, IDS, LABELS, TRUTH, as_cells, cells, marks


def read(path, **keywords):
    return read_labels(path, **keywords)


@pytest.fixture
def save(write):
    """Save as JSON, or a list as JSON Lines."""

    def run(document, name="export.json"):
        return write("\n".join(map(json.dumps, document if name.endswith("l") else [document])), name)

    return run


@pytest.mark.parametrize(
    ("file", "length", "counts"),
    [
        ("arff/toy.arff", 3, {"rust": (2, 1), "dent": (1, 2)}),
        ("cvat-checkbox/annotations.xml", 3, {"line": (2, 1), "bar": (1, 2)}),
        ("fasttext/valid.txt", 3, {"billing": (1, 2), "login": (2, 1), "speed": (1, 2)}),
        ("fiftyone-json/labels.json", 3, {"rust": (2, 1), "dent": (2, 1), "crack": (1, 2)}),
        ("label-studio-json/export.json", 4, {"rust": (2, 2), "dent": (2, 2), "crack": (2, 2)}),
        ("prodigy-reject/labels.jsonl", 5, {"BILLING": (1, 1), "LOGIN": (1, 1)}),
    ],
)
def test_exports_have_their_counts_of_present_and_absent(shared, file, length, counts):
    table = read_labels(shared / "cases/exports" / file)
    found = zip((table.values == 1).sum(axis=0), (table.values == 0).sum(axis=0), strict=True)
    assert (len(table), dict(zip(table.labels, found, strict=True))) == (length, counts)


def test_a_model_that_agrees_with_prodigy_is_perfect(shared, cli):
    folder = shared / "cases/exports/prodigy-reject"
    result = cli("evaluate", folder / "scores.csv", folder / "labels.jsonl", "--json")
    assert json.loads(result.stdout)["map"] == 1


def answer(*choices, control="tags", kind="choices", **more):
    return {"result": [{"from_name": control, "value": {kind: list(choices)}}], **more}


def task(image, *annotations, **more):
    return {"data": {"image": image}, "annotations": list(annotations), **more}


def test_label_studio_knows_only_what_annotators_agree_on(save):
    tasks = [
        task("both.jpg", answer("cat", "dog"), answer("cat")),
        task("cancelled.jpg", answer("cat", was_cancelled=True)),
        task("rejected.jpg", answer("cat", last_action="rejected")),
        task("predicted.jpg", predictions=[answer("hen")]),
        task("empty.jpg", {"result": []}),
        task("settled.jpg", answer("cat"), answer("dog", ground_truth=True)),
        task("twice.jpg", answer("dog")),
        task("twice.jpg", answer("cat", "dog")),
    ]
    table = read(save(tasks))
    assert (table.labels, table.read_as) == (["cat", "dog"], "Label Studio annotations")
    assert marks(table) == {
        "both.jpg": "1?",
        "cancelled.jpg": "??",
        "rejected.jpg": "??",
        "predicted.jpg": "??",
        "empty.jpg": "00",
        "settled.jpg": "01",
        "twice.jpg": "?1",
    }
    with pytest.raises(InputError, match=r"Label Studio.*not scores"):
        read_scores(save(tasks))


def test_label_studio_controls_are_chosen_by_name(save):
    parts = [answer("cat", control="box", kind="rectanglelabels"), answer("night", control="time")]
    others = [{"from_name": "note", "value": {"text": ["odd"]}}, {"type": "relation", "from_id": "x"}]
    path = save([task("a.jpg", {"result": [*parts[0]["result"], *parts[1]["result"], *others]})])
    with pytest.raises(InputError, match=r"'box', 'time'\. Choose with label_column="):
        read(path)
    assert read(path, label_column="box").labels == ["cat"]
    assert read(path, label_column=["box", "time"]).labels == ["cat", "night"]


def test_label_studio_taxonomy(save):
    paths = [["pet"], ["pet", "cat"], ["pet", "other"], ["wild", "other"]]
    table = read(save([task(f"{at}.jpg", answer(path, kind="taxonomy")) for at, path in enumerate(paths)]))
    assert table.labels == ["cat", "pet", "pet/other", "wild/other"]
    assert list(marks(table).values()) == ["0100", "1100", "0110", "0001"]


@pytest.mark.parametrize("file", ["my a.jpg", "ab12cd34-my a.jpg"])
@pytest.mark.parametrize("address", ["/data/upload/1/ab12cd34-my%20a.jpg", "/data/upload/1/my%20a.jpg"])
def test_label_studio_uploads_meet_files_and_scores(save, write, address, file):
    path, image = save([task(address, answer("cat"), id=7)]), write("", f"images/{file}")
    assert locate_images(read(path), path) == [image]
    assert read_scored(write("file,cat\nphotos/my a.jpg,0.5"), path).truth.tolist() == [[1]]
    assert (read(path, id="image").ids, read(path, id="id").ids) == ([address], ["7"])


@pytest.mark.parametrize(
    ("addresses", "ids"),
    [
        (
            ["/data/local-files/?d=x/a%20b.jpg", "https://host/b.jpg?key=1"],
            ["x/a b.jpg", "https://host/b.jpg"],
        ),
        (["/data/upload/1/00000000-a.jpg", "/data/upload/1/11111111-a.jpg"], None),
    ],
)
def test_label_studio_keeps_different_files_apart(save, addresses, ids):
    assert read(save([task(address, answer("cat")) for address in addresses])).ids == (ids or addresses)


FLAT = """annotation_id,annotator,id,lead_time,split,text,topic,was_cancelled
1,1,1,2.0,train,first,"{""choices"": [""a"", ""b, c""]}",False
2,2,1,2.0,train,first,a,False
,,2,,train,second,,
3,1,3,2.0,test,third,,False
4,1,4,2.0,test,fourth,a,True
"""


def test_label_studio_csv(write):
    table = read(write(FLAT))
    assert (table.labels, marks(table)) == (["a", "b, c"], {"1": "1?", "2": "??", "3": "00", "4": "??"})
    assert marks(read(write(FLAT), split="test", id="text")) == {"third": "00", "fourth": "??"}
    assert marks(
        read(write(FLAT.replace("annotation_id,annotator,id", "Annotation ID,Annotator,ID")))
    ) == marks(table)
    with pytest.raises(InputError, match="not whole"):
        read(write(FLAT.replace('c""]}', "c")), label_column="topic")


def test_label_studio_csv_that_was_worked_on(write, tmp_path):
    header = "annotation_id,annotator,lead_time,image"
    path = write(f"{header},kind,site\n1,1,2,a.jpg,cat|dog,x\n2,1,2,b.jpg,dog,y")
    with pytest.raises(InputError, match="'kind', 'site'"):
        read(path)
    with pytest.raises(InputError, match="list_separator="):
        read(path, label_column="kind")
    assert marks(read(path, label_column="kind", list_separator="|")) == {"a.jpg": "11", "b.jpg": "01"}
    with pytest.raises(InputError, match="truth_column="):
        read(write(f"{header},cat\n1,1,2,a.jpg,0\n2,1,2,b.jpg,1"))
    pd.read_json(ANNOTATIONS["label studio min"](tmp_path, IDS, LABELS, TRUTH)).to_csv(path, index=False)
    assert cells(read(path)) == as_cells(IDS, LABELS, TRUTH)


def test_prodigy_joins_the_questions_about_one_text(save):
    asked = [("x", "A", "accept"), ("x", "B", "reject"), ("y", "A", "accept"), ("y", "A", "reject")]
    asked += [("y", "B", "accept"), ("y", "B", "ignore"), ("z", "C", "ignore")]
    path = save([dict(zip(("text", "label", "answer"), each, strict=True)) for each in asked], "db.jsonl")
    assert marks(read(path)) == {"x": "10?", "y": "?1?", "z": "???"}


def test_prodigy_says_nothing_of_a_label_that_it_never_asked_about(save, write):
    path = save([{"text": "x", "label": "A", "answer": "accept"}], "db.jsonl")
    with pytest.raises(InputError, match="no label 'B'"):
        read_scored(write("id,A,B\nx,0.5,0.5"), path)


def test_prodigy_choices(save):
    options = [{"id": at, "text": name} for at, name in enumerate("ABC")]
    tasks = [
        {"text": "x", "label": "Pick some", "options": options, "accept": [0, 2], "answer": "accept"},
        {"text": "y", "options": options[:2], "accept": [], "answer": "accept"},
        {"text": "z", "options": options, "accept": [1], "answer": "reject"},
    ]
    table = read(save(tasks, "db.jsonl"))
    assert (table.labels, marks(table)) == (["A", "B", "C"], {"x": "101", "y": "00?", "z": "???"})


def test_prodigy_spans(save):
    def spans(text, view, verdict, *labels):
        return {
            "text": text,
            "_view_id": view,
            "answer": verdict,
            "spans": [{"label": name} for name in labels],
        }

    tasks = [spans("w", "ner_manual", "accept", "A"), spans("x", "ner_manual", "accept")]
    tasks += [spans("y", "ner", "accept", "B"), spans("z", "ner", "reject", "B")]
    assert marks(read(save(tasks, "db.jsonl"))) == {"w": "10", "x": "00", "y": "?1", "z": "??"}
    mixed = save([*tasks[:2], {"text": "x", "label": "C", "answer": "accept"}], "db.jsonl")
    assert cells(read(mixed)) == {("w", "C"): None, ("x", "C"): 1}
    assert read(mixed, label_column="spans").labels == ["A"]
    with pytest.raises(InputError, match="Prodigy's tasks, but none"):
        read(save([{"text": "x", "_task_hash": 1, "user_input": "y", "answer": "accept"}], "db.jsonl"))


def test_doccano_entities_and_early_annotations(save):
    entity = {"label": "ORG", "start_offset": 0, "end_offset": 1}
    records = [{"id": 1, "text": "x", "entities": []}, {"id": 2, "text": "y", "entities": [entity]}]
    assert cells(read(save(records, "all.jsonl"))) == {("1", "ORG"): 0, ("2", "ORG"): 1}
    votes = [{"label": 7, "user": 1}, {"label": 9, "user": 1}, {"label": 7, "user": 2}]
    early = read(save([{"id": 1, "text": "x", "annotations": votes}], "all.jsonl"))
    assert cells(early) == {("1", "7"): 1, ("1", "9"): None}


def test_doccano_intents_and_slots_are_two_questions(save):
    path = save([{"text": "x", "entities": [[0, 1, "City"]], "cats": ["flight"]}], "all.jsonl")
    with pytest.raises(InputError, match="'entities', 'cats'"):
        read(path)
    assert read(path, label_column="entities").labels == read(path, ignore="cats").labels == ["City"]
    assert read(path, label_column="cats").labels == ["flight"]


def test_fiftyone_labels_and_their_images(save, write):
    labels = {"a": 1, "b": None, "c": [{"label": 0, "bounding_box": [0, 0, 1, 1]}], "d": []}
    labels["e"] = [{"label": "cat", "confidence": 0.0}, {"label": "dog", "confidence": 1.0, "attributes": {}}]
    path = save({"classes": ["cat", "dog"], "labels": labels}, "labels.json")
    images = [write("", f"data/{key}.jpg") for key in labels]
    for given in (path, path.parent):
        assert marks(read(given)) == {"a": "01", "b": "??", "c": "10", "d": "00", "e": "01"}
        assert locate_images(read(given), given) == images
    assert marks(read(path, blank="absent"))["b"] == "00"
    path = save({"classes": None, "labels": {"a": {"label": "cat", "confidence": 0.8}}})
    with pytest.raises(InputError, match=r"predictions.*label_column='labels'"):
        read(path)
    assert marks(read(path, label_column="labels")) == {"a": "1"}


def test_fiftyone_samples(save):
    def field(name, **more):
        return {"_cls": "Classifications", "classifications": [{"label": name, **more}]}

    samples = [
        {
            "filepath": "data/a.jpg",
            "tags": ["train"],
            "truth": field("cat"),
            "model": field("hen", confidence=0.7),
        },
        {"filepath": "data/b.jpg", "tags": ["val", "odd"], "truth": None},
    ]
    save({}, "metadata.json")
    folder = save({"samples": samples}, "samples.json").parent
    assert cells(read(folder)) == {("data/a.jpg", "cat"): 1, ("data/b.jpg", "cat"): None}
    assert read(folder, split="train").ids == ["data/a.jpg"]
    samples[1]["weather"] = {"_cls": "Classification", "label": "rain"}
    save({"samples": samples}, "samples.json")
    with pytest.raises(InputError, match="'truth', 'weather'"):
        read(folder)
    assert marks(read(folder, label_column="weather")) == {"data/a.jpg": "?", "data/b.jpg": "1"}


@pytest.mark.parametrize(
    ("document", "name", "tool"),
    [
        ({"shapes": [{"label": "cat"}], "imagePath": "a.jpg"}, "a.json", "LabelMe"),
        ({"a.jpg12": {"filename": "a.jpg", "regions": [], "file_attributes": {}}}, "via.json", "VGG"),
        ([{"data_row": {"id": "a"}, "projects": {}}], "export.jsonl", "Labelbox"),
        ([{"source": "x", "job": [0], "job-metadata": {}}], "output.jsonl", "SageMaker"),
        ([{"fields": {"text": "x"}, "responses": {}}], "records.json", "Argilla"),
        ([{"image_id": 1, "category_id": 3, "bbox": [], "score": 0.5}] * 2, "found.json", "COCO results"),
    ],
)
def test_other_tools_are_refused_by_name(save, document, name, tool):
    for reader in (read_labels, read_scores):
        with pytest.raises(InputError, match=tool):
            reader(save(document, name))


@pytest.mark.parametrize(
    ("content", "name", "kind"),
    [
        (b"\x89HDF\r\n\x1a\n", "scores.bin", "HDF5"),
        (b"SQLite format 3\0", "prodigy.db", "SQLite"),
        (b"\x1f\x8b", "labels.tar.gz", "an archive"),
        (b"\x1f\x8b", "labels.RDS", "R data"),
        (b"\x1f\x8b", "annotations.xml.gz", "compressed XML"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "labels.csv", "Git LFS"),
    ],
)
def test_other_files_are_refused_by_name(write, content, name, kind):
    with pytest.raises(InputError, match=kind):
        read_labels(write(content, name))


def test_tables_that_resemble_an_export_stay_tables(save):
    scores = [{"data": {"id": "a"}, "predictions": [0.25, 0.5]}]
    assert read_scores(save(scores)).values.tolist() == [[0.25, 0.5]]
    both = [{"id": "a", "labels": ["news"], "entities": [[0, 1, "ORG"]]}]
    assert read(save(both, "all.jsonl"), ignore="entities").labels == ["news"]
