"""Top-k scores and hierarchies on real data, and time and memory at a million rows.

python -m benchmarks.top_k [subjects] [proteins] [scale] [--data FOLDER] [--beside SRC]

--beside times only `calibrate` on a million rows, beside another version whose src folder is SRC.

To check the measures at k against napkinXC's, install it: `pip install napkinxc`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from os import wait4
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from scipy.special import expit

import mlcc
from benchmarks.calibration_speed import SOURCE, with_source
from benchmarks.score_sets import DATA
from mlcc.console import silenced
from mlcc.data.hierarchy_files import read_hierarchy
from mlcc.data.sparse.matrix import only, with_data
from mlcc.metrics.at_k import DEPTHS
from mlcc.metrics.evaluation import Evaluation

LISTED = 20


def read_subjects(data: Path, part: str) -> tuple:
    """The true labels and the scores."""
    folder = data / "subjects"
    truth = mlcc.read_labels(folder / f"{part}_labels.csv", sparse=True)
    return truth, mlcc.read_scores(folder / f"{part}_scores.csv", sparse=True)


def subjects(data: Path) -> None:
    validate, test = read_subjects(data, "validate"), read_subjects(data, "test")
    cut = mlcc.evaluate(*validate, sparse=True).best_cut
    results = {f"raw, cut at {cut:.3f}": mlcc.evaluate(*test, sparse=True, thresholds=cut)}
    for curve in ("shared-beta", "pooled-beta", "ranked"):
        calibrator = mlcc.Calibrator(curve, sparse=True, micro_f1=True).fit(*validate[::-1])
        results[f"`{curve}`"] = mlcc.evaluate(*test, calibrator=calibrator)
    print("| scores | log loss | ECE | precision at 5 | micro F1 |\n|---|---|---|---|---|")
    for name, found in results.items():
        print(
            f"| {name} | {found.log_loss:.4f} | {found.ece:.4f} | {found.precision_at_5:.3f} | "
            f"{found.micro_f1:.3f} |"
        )
    if find_spec("napkinxc"):
        print(f"\nLargest difference from napkinXC: {largest_difference(next(iter(results.values()))):.1e}")


def largest_difference(result: Evaluation) -> float:
    from napkinxc import metrics
    from scipy.sparse import csr_matrix

    scored = result.scored
    hits = only(scored.scores, scored.truth == 1)
    truth = csr_matrix(with_data(hits, np.ones(hits.nnz)) + scored.missed)
    rows = (scored.scores[[row]] for row in range(len(scored)))
    ranked = [row.indices[np.argsort(-row.data, kind="stable")].tolist() for row in rows]
    theirs = {
        "precision": metrics.precision_at_k(truth, ranked, k=10),
        "recall": metrics.recall_at_k(truth, ranked, k=10),
        "ndcg": metrics.ndcg_at_k(truth, ranked, k=10),
        "psp": metrics.psprecision_at_k(truth, ranked, metrics.Jain_et_al_inverse_propensity(truth), k=10),
    }
    return max(
        abs(getattr(result, f"{name}_at_{k}") - values[k - 1])
        for name, values in theirs.items()
        for k in DEPTHS
    )


def proteins(data: Path) -> None:
    folder = data / "proteins"
    truth, scores = mlcc.read_labels(folder / "labels.csv"), mlcc.read_scores(folder / "scores.csv")
    ontology = next(folder.glob("*.obo"))
    children, parents = read_hierarchy(ontology).edges(scores.labels)
    print("| cross-fitted | rows out of order | Brier score | log loss |\n|---|---|---|---|")
    for name, hierarchy in (("without", None), ("with `--hierarchy`", ontology)):
        found = mlcc.Calibrator(hierarchy=hierarchy).assess(scores, truth)
        p = found.probabilities
        wrong = np.count_nonzero((p[:, children] > p[:, parents]).any(axis=1))
        print(f"| {name} | {wrong} of {len(p)} | {found.after.brier:.5f} | {found.after.log_loss:.4f} |")


def write_simulated(folder: Path, rows: int, labels: int) -> None:
    """Labels have a long tail and their own bias, and every third row has a true label that is not listed."""
    rng = np.random.default_rng(0)
    # Distinct within a row: each of its slots draws from the labels that are congruent to it.
    label = LISTED * (rng.random((rows, LISTED + 1)) ** 3 * (labels // LISTED)).astype(np.int32)
    label[:, :LISTED] += np.arange(LISTED, dtype=np.int32)
    z = -np.sort(-rng.normal(-2, 1.5, (rows, LISTED)).astype(np.float32), axis=1)
    true = rng.random(z.shape) < expit(0.8 * z - 0.3 + rng.normal(0, 0.5, labels)[label[:, :LISTED]])
    true = np.column_stack([true, (np.arange(rows) % 3 == 0) | ~true.any(axis=1)])
    doc = np.repeat(np.arange(rows, dtype=np.int32), LISTED + 1).reshape(rows, -1)

    def table(docs: np.ndarray, names: np.ndarray, **values: np.ndarray) -> pa.Table:
        texts = (
            pc.binary_join_element_wise(mark, pa.array(each).cast(pa.string()), "")
            for mark, each in (("doc", docs), ("s", names))
        )
        return pa.table(dict(zip(("doc", "label"), texts, strict=True)) | values)

    plain = csv.WriteOptions(quoting_style="none")
    scores = expit(z.astype(np.float64)).round(6).ravel()
    csv.write_csv(
        table(doc[:, :LISTED].ravel(), label[:, :LISTED].ravel(), score=scores), folder / "scores.csv", plain
    )
    csv.write_csv(table(doc[true], label[true]), folder / "labels.csv", plain)


def measured(*arguments: object, source: Path = SOURCE) -> tuple[float, float]:
    """The seconds and the peak gigabytes of one command."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, env=with_source(source)
    )
    _, status, usage = wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed.")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def write_in_own_process(folder: Path, rows: int) -> None:
    """A child's peak memory starts from its parent's."""
    call = f"write_simulated(Path({json.dumps(str(folder))}), {rows}, 100_000)"
    measured("-c", f"from benchmarks.top_k import *; {call}")


def beside(other: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        write_in_own_process(folder := Path(name), 1_000_000)
        command = "-m", "mlcc", "calibrate", folder / "scores.csv", folder / "labels.csv", "--sparse", "--out"
        ours, peak = measured(*command, folder / "ours.json")
        theirs, _ = measured(*command, folder / "theirs.json", source=other)
    print(f"A million rows: {ours:.0f} s and {peak:.2f} GB beside {theirs:.0f} s, {ours / theirs:.2f}×")


def scale(data: Path) -> None:
    print("| rows × 100,000 labels | command | seconds | peak GB | report, MB |\n|---|---|---|---|---|")
    for rows in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as name:
            folder, page = Path(name), Path(name) / "report.html"
            write_in_own_process(folder, rows)
            files = folder / "scores.csv", folder / "labels.csv", "--sparse", "--report", page
            for command, *more in (["evaluate"], ["calibrate", "--out", folder / "calibrator.json"]):
                seconds, peak = measured("-m", "mlcc", command, *files, *more)
                print(
                    f"| {rows:,} | `{command}` | {seconds:.0f} | {peak:.2f} | "
                    f"{page.stat().st_size / 1e6:.2f} |",
                    flush=True,
                )


def main() -> None:
    parts = {"subjects": subjects, "proteins": proteins, "scale": scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--beside", type=Path, metavar="SRC")
    given = parser.parse_args()
    if given.beside:
        beside(given.beside)
        return
    for name in given.parts:
        with silenced():
            parts[name](given.data)
        print()


if __name__ == "__main__":
    main()
