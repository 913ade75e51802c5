"""Random labels, in every layout and among bookkeeping, come back as they were or are refused."""

import csv
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlcc
from mlcc.data.pairs import read_scored
from tests.data.samples import as_cells, cells

ONE_WORD = ["cat", "dog", "bus", "train", "c++", "deep_dent", "Käse", "frame", "age", "/m/01yrx", "E11.9"]
SPACED = ["traffic light", "traffic sign", "stop sign", "stop light", "potted plant"]
IDS = {"image": "img{}.jpg", "id": "{}", "doc": "d-{}", "text": "the parcel number {} came, but too late"}
EXTRAS = {
    "fold": lambda rng, row: rng.integers(2),
    "is_valid": lambda rng, row: rng.random() < 0.5,
    "annotator": lambda rng, row: rng.choice(["kim", "lee"]),
    "annotator_id": lambda rng, row: rng.integers(2),
    "comment": lambda rng, row: f"looked at it {row} times, and could not be quite sure",
    "batch": lambda rng, row: rng.choice(["spring", "autumn"]),
    "lead_time": lambda rng, row: 1 + 9 * rng.random(),
}


def _present(labels, row):
    return [label for label, value in zip(labels, row, strict=True) if value]


def _listed(join, header="labels"):
    return lambda labels, row: [{header: join(_present(labels, row))}]


# Each gives the records of one row.
LAYOUTS = {
    "wide": lambda labels, row: [dict(zip(labels, row, strict=True))],
    "words": lambda labels, row: [{a: "yes" if b else "no" for a, b in zip(labels, row, strict=True)}],
    "beside scores": lambda labels, row: [
        dict(zip(labels, row, strict=True)) | {f"pred_{label}": 0.25 for label in labels}
    ],
    "long": lambda labels, row: [{"label": a, "value": b} for a, b in zip(labels, row, strict=True)],
    "pairs": lambda labels, row: [{"label": label} for label in _present(labels, row) or [""]],
    "slots": lambda labels, row: [
        {f"label{at}": name for at, name in enumerate([*_present(labels, row), *[""] * 5][:5], 1)}
    ],
    "bars": _listed("|".join),
    "commas": _listed(", ".join, "tags"),
    "semicolons": _listed(";".join, "things"),
    "spaces": _listed(" ".join),
    "hashes": _listed("#".join, "label"),
    "python": _listed(repr),
    "json": _listed(json.dumps, "y"),
}


def _a_word_recurs(labels, truth):
    lists = {tuple(_present(labels, row)) for row in truth.tolist()}
    return any(set(one) & set(other) for one in lists for other in lists if len(one) > 1 and one != other)


def _save(path, records):
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(record, default=lambda cell: cell.item()) + "\n" for record in records)
        else:
            writer = csv.DictWriter(file, list(records[0]), delimiter="\t" if path.suffix == ".tsv" else ",")
            writer.writeheader()
            writer.writerows(records)
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_same_labels_or_a_refusal(tmp_path, layout):
    outcomes = []

    @settings(max_examples=30)
    @given(
        labels=st.lists(
            st.sampled_from(ONE_WORD + SPACED * (layout != "spaces")), min_size=2, max_size=5, unique=True
        ),
        id_header=st.sampled_from(list(IDS)),
        extras=st.lists(st.sampled_from(list(EXTRAS)), max_size=3, unique=True),
        suffix=st.sampled_from([".csv", ".tsv", ".jsonl"]),
        rows=st.integers(5, 30),
        density=st.sampled_from([0.0, 0.2, 0.5]),
        seed=st.integers(0, 1000),
    )
    def check(labels, id_header, extras, suffix, rows, density, seed):
        rng = np.random.default_rng(seed)
        truth = (rng.random((rows, len(labels))) < density).astype(int)
        # Each label is present somewhere, or a list could not name it.
        truth[rng.choice(rows, len(labels), replace=False), range(len(labels))] = 1
        ids = [IDS[id_header].format(row + 3) for row in range(rows)]
        records = [
            {id_header: key} | {name: EXTRAS[name](rng, at) for name in extras} | record
            for at, (key, row) in enumerate(zip(ids, truth.tolist(), strict=True))
            for record in LAYOUTS[layout](labels, row)
        ]
        path = _save(tmp_path / f"truth{suffix}", records)
        scores = [{id_header: key} | dict.fromkeys(labels, 0.5) for key in ids[::-1]]
        outcomes.append(False)
        with suppress(mlcc.InputError):
            table = mlcc.read_labels(path)
            # Where no word of `cat dog` recurs, nothing tells it from `potted plant`.
            if layout == "spaces" and not _a_word_recurs(labels, truth):
                table = mlcc.read_labels(path, list_separator="space")
            assert cells(table) == as_cells(ids, labels, truth)
        with suppress(mlcc.InputError):
            scored = read_scored(_save(tmp_path / "scores.csv", scores), path)
            assert (scored.labels, scored.truth.tolist()) == (labels, truth[::-1].tolist())
            outcomes[-1] = True

    check()
    assert np.mean(outcomes) > 0.8  # refusing everything would pass too
