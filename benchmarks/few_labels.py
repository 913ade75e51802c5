"""`mlcc.train` with no labels, a few and all of them, on three sets of images and one of texts.

Run: python -m benchmarks.few_labels OUT [--test] [--sets NAME...] [--cases CASE...] [--preset NAME]
    [--settings KEY=VALUE...]

Without --test, each run is judged on rows set aside from the training data. A case is a number of labelled
rows or `all`. `+` after it adds the other rows without their labels, and `?` makes the names meaningless.
Give each preset and each choice of settings its own OUT.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mlcc
from mlcc.console import silenced
from mlcc.data import Table
from mlcc.data.options import ReadOptions
from mlcc.training.devices import Devices
from mlcc.training.inputs import InputSource
from mlcc.training.labelled import LabelledSet
from mlcc.training.predictor import Predictor

DATA = Path(__file__).parents[2] / "shared/data"


def coco(data: Path, test: bool) -> tuple[LabelledSet, LabelledSet]:
    train = InputSource().read(data / "coco/train.csv")
    return (train, InputSource().read(data / "coco/val.csv")) if test else set_aside(train, 1000)


def ucmerced(data: Path, test: bool) -> tuple[LabelledSet, LabelledSet]:
    rows = InputSource(data / "ucmerced/images").read(data / "ucmerced/LandUse_Multilabeled.txt")
    train, test_rows = rows.split(0.2, seed=0)  # that of ucmerced.toml
    return (train, test_rows) if test else set_aside(shuffled(train), 400)


def aquarium(data: Path, test: bool) -> tuple[LabelledSet, LabelledSet]:
    parts = ("train", "test" if test else "valid")
    train, judged = (InputSource().read(data / "aquarium", ReadOptions(split=part)) for part in parts)
    return train, judged


def banking(data: Path, test: bool) -> tuple[LabelledSet, LabelledSet]:
    source = InputSource(text="text")
    train = source.read(data / "banking/train.csv")
    return (train, source.read(data / "banking/test.csv")) if test else set_aside(shuffled(train), 400)


SETS = {"coco": coco, "ucmerced": ucmerced, "aquarium": aquarium, "banking": banking}


def shuffled(rows: LabelledSet) -> LabelledSet:
    return rows.take(np.random.default_rng(0).permutation(len(rows)))


def set_aside(rows: LabelledSet, count: int) -> tuple[LabelledSet, LabelledSet]:
    return rows.take(np.arange(count, len(rows))), rows.take(np.arange(count))


def table_for(case: str, rows: LabelledSet) -> Table | pd.DataFrame:
    if (count := case.rstrip("+?")) != "all":
        rows = shuffled(rows)
    labelled = len(rows) if count == "all" else int(count)
    kept = len(rows) if "+" in case or not labelled else labelled
    y = np.where(np.arange(kept)[:, None] < labelled, rows.y[:kept], np.nan)
    labels = [f"class {number}" for number in range(y.shape[1])] if "?" in case else rows.labels
    if rows.kind == "texts":
        return pd.DataFrame(y, columns=labels).assign(body=rows.sources[:kept])
    return Table([str(path.resolve()) for path in rows.sources[:kept]], labels, y)


def measure(case: str, train: LabelledSet, judged: LabelledSet, out: Path, settings: dict[str, Any]) -> str:
    start = time.process_time()
    text = "body" if train.kind == "texts" else None
    mlcc.train(table_for(case, train), out, text=text, resume=True, **settings)
    seconds, predictor = time.process_time() - start, Predictor(out)
    result = mlcc.evaluate(
        judged.y, predictor.calibrated(predictor.logits(judged, Devices(predictor.device)))
    )
    return (
        f"mAP {result.map:.4f}, log loss {result.log_loss:.4f}, ECE {result.ece:.4f} "
        f"(floor {result.ece_floor:.4f}), {seconds:.0f} s of processor time"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["coco", "ucmerced", "aquarium"])
    parser.add_argument("--cases", nargs="+", default=["0", "30", "300", "all"])
    parser.add_argument("--preset", default="frozen")
    parser.add_argument("--settings", nargs="+", default=[], metavar="KEY=VALUE", help="each value is JSON")
    parser.add_argument("--data", type=Path, default=DATA)
    arguments = parser.parse_args()
    pairs = (each.split("=", 1) for each in arguments.settings)
    settings = {"preset": arguments.preset} | {key: json.loads(value) for key, value in pairs}
    with silenced():
        for name in arguments.sets:
            rows = SETS[name](arguments.data, arguments.test)
            for case in arguments.cases:
                out = arguments.out / name / case.replace("?", "-nameless")
                print(f"{name}, {case}: {measure(case, *rows, out, settings)}", flush=True)
