"""Nested JSON is read through dotted paths, and the first error prints those that would work."""

import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mlcc
from tests.data.samples import as_cells, cells

IDS, NAMES, P = ["a", "b"], ["cat", "dog"], [[0.9, 0.2], [0.6, 0.7]]


def follow_first_offer(cli, *words):
    stopped = cli(*words)
    assert stopped.returncode == 2
    flags = re.search(r"one of:\n  (.*?)  ", stopped.stderr)[1]
    return cli(*words, *flags.replace("'", "").split())


@pytest.mark.parametrize(
    ("case", "files"),
    [
        ("argilla2-responses", "scores.csv argilla.jsonl"),
        ("google-vision", "vision.jsonl truth.csv"),
        ("openai-moderation", "openai_raw.jsonl truth.csv"),
        ("perspective", "persp.jsonl truth.csv"),
        ("speciesnet", "speciesnet.json truth.csv --sparse"),
    ],
)
def test_the_first_offer_reads_a_services_output(cli, enter_case, case, files):
    enter_case(case)
    found = json.loads(follow_first_offer(cli, "evaluate", *files.split(), "--json").stdout)
    assert (found["rows"], found["log_loss"]) == (120, pytest.approx(0.4409, abs=5e-5))


FORMS = {
    "items": lambda p: {"predictions": [{"tagId": f"7{n}", "tagName": n, "probability": p[n]} for n in p]},
    "items in an object": lambda p: {"out": {"tags": [{"tag": {"en": n}, "confidence": p[n]} for n in p]}},
    "deep object": lambda p: {"out": {"v2": {"scores": p}}},
    "an object for each label": lambda p: {"out": {n: {"p": p[n], "hit": p[n] > 0.5} for n in p}},
    "two lists": lambda p: {"out": [{"names": list(p), "conf": list(p.values())}]},
}


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".parquet"])
@pytest.mark.parametrize("form", FORMS)
def test_the_first_offer_reads_any_nesting(cli, write, tmp_path, form, suffix):
    records = [
        {"id": key, **FORMS[form](dict(zip(NAMES, p, strict=True)))} for key, p in zip(IDS, P, strict=True)
    ]
    path = tmp_path / f"s{suffix}"
    if suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    else:
        path.write_text(
            "\n".join(map(json.dumps, records)) if suffix == ".jsonl" else json.dumps({"rows": records})
        )
    words = ["evaluate", path, write("id,cat,dog\nb,1,1\na,1,0"), "--json"]
    done = first if (first := cli(*words)).returncode == 0 else follow_first_offer(cli, *words)
    assert json.loads(done.stdout)["brier"] == pytest.approx((0.01 + 0.04 + 0.16 + 0.09) / 4)


def test_ids_and_other_columns_have_paths_too(write):
    records = [
        {"request": {"meta": {"name": key}}, "out": {"v2": dict(zip(NAMES, p, strict=True))}}
        for key, p in zip(IDS, P, strict=True)
    ]
    path = write("\n".join(map(json.dumps, records)), "s.jsonl")
    assert cells(mlcc.read_scores(path, id="request.meta.name", score_column="out.v2")) == as_cells(
        IDS, NAMES, P
    )
    with pytest.raises(mlcc.InputError, match=r"no score column 'out\.v3'"):
        mlcc.read_scores(path, score_column="out.v3")


def test_an_empty_list_on_the_way_is_no_label_and_null_is_unknown(write):
    tags = {"a": [{"name": "cat"}], "b": [], "c": None}
    path = write("\n".join(json.dumps({"id": key, "tags": each}) for key, each in tags.items()), "y.jsonl")
    assert str(mlcc.read_labels(path, label_column="tags.name").values.tolist()) == "[[1.0], [0.0], [nan]]"


@pytest.mark.parametrize(
    ("items", "path"), [(lambda tags: tags, "by"), (lambda tags: {"tags": tags}, "by.tags")]
)
def test_a_row_with_nobodys_list_is_unlabelled(write, items, path):
    rows = {"a": [items(["cat"])], "b": [items([])], "c": []}
    file = write("\n".join(json.dumps({"id": key, "by": each}) for key, each in rows.items()), "y.jsonl")
    assert str(mlcc.read_labels(file, label_column=path).values.tolist()) == "[[1.0], [0.0], [nan]]"


def test_answers_beside_the_names_are_not_dropped(advised, write, here):
    tags = [{"name": "cat", "correct": False}, {"name": "dog", "correct": True}]
    write(json.dumps({"id": "a", "tags": tags}), "y.jsonl")
    line = "labels y.jsonl --label-column tags.name"
    assert ": 1 present" in advised(line, "--truth-column tags.correct").stdout
    assert ": 2 present" in advised(line, "--ignore tags.correct").stdout


def test_an_item_with_no_name_is_not_dropped(write):
    path = write(json.dumps({"id": "a", "tags": [{"uri": "u", "en": "cat"}, {"en": "dog"}]}), "y.jsonl")
    with pytest.raises(mlcc.InputError, match="some items of a list lack 'uri'"):
        mlcc.read_labels(path, label_column="tags.uri")


def test_the_lists_of_several_people_are_not_merged(write):
    def read(*lists):
        record = {"id": "a", "responses": [{"user": n, "value": each} for n, each in enumerate(lists)]}
        return mlcc.read_labels(write(json.dumps(record), "y.jsonl"), label_column="responses.value").labels

    assert read(["cat", "dog"], ["dog", "cat"], None) == NAMES
    with pytest.raises(mlcc.InputError, match="several lists that differ"):
        read(["cat"], ["dog"])
