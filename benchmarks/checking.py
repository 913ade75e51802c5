"""Checked samples, with the real score sets as populations and their true labels as the answers.

python -m benchmarks.checking [counts] [precision] [ecologists] [drift] [stream] [tagger] [--draws 100]

For the widths of prediction-powered intervals, install their package: `pip install ppi-python`.
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

import mlcc
from benchmarks.score_sets import DATA, SCORE_SETS, read_score_set
from benchmarks.top_k import measured
from mlcc.calibration.drift import drifts, sketches_of_scored
from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.guarantees import NoThreshold
from mlcc.console import silenced
from mlcc.data import Table
from mlcc.data.population import Population, Scores
from mlcc.data.questions import Questions
from mlcc.data.scored import ScoredLabels
from mlcc.data.sparse.matrix import from_dense
from mlcc.metrics.evaluation import Evaluation
from mlcc.sampling.answered import AnsweredSample
from mlcc.sampling.bounds import lowest_bin_for_precision
from mlcc.sampling.drawing import draw
from mlcc.sampling.figures import SampleFigures
from mlcc.sampling.label_counts import Claims, from_answers, positives_of
from mlcc.sampling.sample import LabelSample

COUNTS = Goal()
_METRICS = ("map", "ece", "log_loss", "macro_f1")


@dataclass(frozen=True)
class World:
    """Entries whose true label is unknown are left out of the population."""

    scored: ScoredLabels

    @property
    def scores(self) -> Scores:
        scored, known = self.scored, self.scored.truth >= 0
        values = scored.scores if known.all() else from_dense(scored.scores, known)
        return Scores.of_table(Table(None, scored.labels, values), scored.logits)

    def answered(
        self, seed: int, goal: Goal = COUNTS, per_label: int = 100, after: Questions | None = None
    ) -> Questions:
        questions, column = (
            draw(self.scores, per_label, goal, seed, after).questions,
            self.scored.labels.index,
        )
        questions.columns["answer"] = [
            str(self.scored.truth[int(row), column(name)]) for row, name in questions.pairs
        ]
        return questions

    def checked(self, *how: object, **more: object) -> AnsweredSample:
        return AnsweredSample.from_questions(self.scores, self.answered(*how, **more))

    def promise(self, population: Population, samples: list[LabelSample], target: float) -> np.ndarray:
        """For each label: the positives kept, all its positives, and whether its precision falls short."""
        found = []
        for column, sample in zip(self.scored.columns(), samples, strict=True):
            y, scores = column.truth, column.scores
            try:
                cut = population.edges[sample.bins.number[lowest_bin_for_precision(sample, target, 0.95)]]
            except NoThreshold:
                cut = np.inf
            alarms = y[(scores >= cut) & (y >= 0)]
            found.append((alarms.sum(), (y == 1).sum(), len(alarms) and alarms.mean() < target))
        return np.array(found, np.float64)


def resampled(name: str, rows: int) -> World:
    scored = read_score_set(name)
    return World(replace(scored.take(np.random.default_rng(0).integers(len(scored), size=rows)), ids=None))


def counts(draws: int) -> None:
    print("| scores | error | covers | rare labels | width | `ppi_py`: covers | width | metrics covered |")
    print("|---" * 8 + "|")
    for name in SCORE_SETS:
        world = World(read_score_set(name))
        truth, whole = world.scored.positives(), Evaluation(replace(world.scored, groups=None))
        found, inside = [], []
        for seed in range(draws):
            checked = world.checked(seed)
            rows = [
                from_answers(
                    checked,
                    label,
                    Claims.of_bins(checked.population, each.bins),
                    positives_of(checked, label),
                )
                for label, each in enumerate(checked.samples)
            ]
            found.append([(row["count"], *row["count_interval"]) for row in rows])
            if seed < draws / 5:
                metrics = SampleFigures(checked).metrics
                inside += [_covers(metrics[f"{each}_interval"], getattr(whole, each)) for each in _METRICS]
        count, low, high = np.transpose(found, (2, 0, 1))
        common, rare, covered = (
            truth >= min(50, truth.max()),
            truth <= np.quantile(truth, 1 / 3),
            (low <= truth) & (truth <= high),
        )
        error = np.sqrt(np.square(count[:, common] / truth[common] - 1).mean())
        print(
            f"| `{name}` | {error:.2f} | {covered.mean():.0%} | {covered[:, rare].mean():.0%} | "
            f"{_width(low, high, truth)} | {_prediction_powered(world.scored, truth, draws)} | "
            f"{np.mean(inside):.0%} |",
            flush=True,
        )


def _covers(ends: list[float], value: float) -> bool:
    return ends[0] <= value <= ends[1]


def _width(low: np.ndarray, high: np.ndarray, truth: np.ndarray) -> str:
    return f"{np.median((high - low)[:, truth > 0] / truth[truth > 0]):.2f}"


def _prediction_powered(scored: ScoredLabels, truth: np.ndarray, draws: int) -> str:
    """From 100 random rows."""
    if not find_spec("ppi_py"):
        return "– | –"
    from ppi_py import ppi_mean_ci

    rng, ends = np.random.default_rng(0), np.empty((2, draws, scored.n_labels))
    for label, (scores, y, *_) in enumerate(scored.weighted_columns()):
        for each in range(draws):
            some, rest = np.split(rng.permutation(len(y)), [100])
            ends[:, each, label] = len(y) * np.ravel(
                ppi_mean_ci(y[some], scores[some], scores[rest], alpha=0.05)
            )
    return f"{((ends[0] <= truth) & (truth <= ends[1])).mean():.0%} | {_width(*ends, truth)}"


def _promised(name: str, found: list[np.ndarray]) -> None:
    kept, positives, short = np.transpose(found, (2, 0, 1))
    shares = (kept / positives).mean()
    print(f"| {name} | {kept.sum() / positives.sum():.2f} | {shares:.2f} | {short.mean():.1%} |", flush=True)


def precision(draws: int) -> None:
    print("| answers a label | positives kept | as a mean over labels | falls short |\n|---|---|---|---|")
    voc, films = resampled("voc-scores", 100_000), World(read_score_set("chest-xray"))
    for name, world, target, rounds in (
        ("`voc-scores`, 0.9", voc, 0.9, 2),
        ("`chest-xray`, 0.3", films, 0.3, 2),
    ):
        found: list[list[np.ndarray]] = [[] for _ in range(rounds)]
        for seed in range(draws // 2):
            questions = None
            for of_round in found:
                questions = world.answered(seed, Goal.from_parameters(precision=target), after=questions)
                checked = AnsweredSample.from_questions(world.scores, questions)
                of_round.append(world.promise(checked.population, checked.samples, target))
        for number, of_round in enumerate(found, 1):
            _promised(f"{name}: {'100' if number == 1 else 'and 100 in a second round'}", of_round)


def picked_in_bands(
    world: World,
    population: Population,
    sizes: dict[tuple[float, float], int],
    rng: np.random.Generator,
    *,
    told: bool,
) -> list[LabelSample]:
    samples, ends = [], population.bin_of(np.unique(list(sizes))[:-1]) if told else np.empty(0, np.intp)
    for label, column in enumerate(world.scored.columns()):
        y, scores = column.truth, column.scores
        bands = (np.flatnonzero((scores >= low) & (scores < high)) for low, high in sizes)
        at = np.concatenate(
            [rng.permutation(rows)[:size] for rows, size in zip(bands, sizes.values(), strict=True)]
        )
        answers = population.bin_of(scores[at]), y[at].astype(np.float64)
        samples.append(LabelSample.picked(population.bins(label), [], scores[at], *answers, ends))
    return samples


_EDGES = [*np.round(np.arange(0.1, 1, 0.05), 2).tolist(), 2.0]
DESIGNS = {
    "Ten from each band of 0.05": dict.fromkeys(pairwise(_EDGES), 10),
    "50 from 0.1 to 0.85, and 50 above": {(0.1, 0.85): 50, (0.85, 2.0): 50},
}


def ecologists(draws: int) -> None:
    print("| sample | positives kept | as a mean over labels | falls short |\n|---|---|---|---|")
    world, rng = resampled("voc-scores", 100_000), np.random.default_rng(0)
    population = Population.from_scores(world.scores, bands=_EDGES[:-1])
    for name, sizes in DESIGNS.items():
        for told in (True, False):
            samples = [picked_in_bands(world, population, sizes, rng, told=told) for _ in range(draws // 2)]
            for target in (0.9, 0.7):
                found = [world.promise(population, each, target) for each in samples]
                _promised(f"{name}, {'with' if told else 'without'} `--bands`, {target}", found)


def drifted(old: ScoredLabels, new: ScoredLabels) -> list[str]:
    population = Population.from_scores(Scores.of_table(Table(None, new.labels, new.scores), new.logits))
    return [name for name, found in drifts(sketches_of_scored(old) or {}, population).items() if found]


def drift(draws: int) -> None:
    films, rng = read_score_set("chest-xray", by="view"), np.random.default_rng(0)
    found = drifted(*(films.take(np.flatnonzero(films.slices == view)) for view in ("PA", "AP")))
    print(
        f"From PA to AP films: {len(found)} of {films.n_labels} labels, Edema "
        f"{'among' if 'Edema' in found else 'not among'} them"
    )
    for name in SCORE_SETS:
        scored, flags = read_score_set(name), 0
        units = np.arange(len(scored)) if scored.groups is None else scored.groups
        for _ in range(draws):
            first = (rng.random(units.max() + 1) < 0.5)[units]
            flags += bool(drifted(scored.take(np.flatnonzero(first)), scored.take(np.flatnonzero(~first))))
        print(f"{name}: a flag in {flags} of {draws} random halvings", flush=True)


def stream(_: int) -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for millions in (1, 10):
            path, schema = (
                Path(folder, "scores.csv"),
                pa.schema({"id": pa.int64()} | dict.fromkeys("abcde", pa.float64())),
            )
            with csv.CSVWriter(path, schema) as writer:
                for start in range(0, millions * 10**6, 10**5):
                    columns = [np.arange(start, start + 10**5), *(rng.random((5, 10**5)) ** 8).round(6)]
                    writer.write(pa.table(columns, schema=schema))
            seconds, peak = measured("-m", "mlcc", "sample", path, "--out", Path(folder, "questions.csv"))
            print(f"{millions} million rows × 5 labels: {seconds:.0f} s, {peak:.2f} GB", flush=True)


def tagger(_: int) -> None:
    """The guide's second story on MS-COCO. It needs the train extra, and fills the feature cache."""
    from benchmarks import few_labels
    from mlcc.training.devices import Devices
    from mlcc.training.predictor import Predictor

    train, test = few_labels.coco(DATA, test=True)
    row = {str(path.resolve()): at for at, path in enumerate(train.sources)}
    with tempfile.TemporaryDirectory() as folder:
        run = mlcc.train(few_labels.table_for("0", train), Path(folder, "run"))
        scores, predictor = mlcc.read_scores(run.path / "unlabelled_scores.csv"), Predictor(run.path)
        raw = predictor.calibrated(predictor.logits(test, Devices(predictor.device)))
    questions = mlcc.sample(scores, per_label=20)
    pairs = zip(questions["id"], questions["label"], strict=True)
    questions["answer"] = [train.y[row[key], train.labels.index(name)] for key, name in pairs]
    calibrated = mlcc.Calibrator().fit(scores, questions).predict_proba(raw)
    for name, p in (("names only", raw), ("and 20 answers a label", calibrated)):
        found = mlcc.evaluate(test.y, p)
        print(
            f"| {name} | {found.map:.3f} | {found.ece:.4f} | {found.ece_floor:.4f} | "
            f"{found.log_loss:.4f} | {found.macro_f1:.3f} |"
        )


def main() -> None:
    # Streaming comes first, since a child's peak of memory starts from its parent's.
    parts: dict[str, Callable[[int], None]] = {
        each.__name__: each for each in (stream, counts, precision, ecologists, drift, tagger)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--draws", type=int, default=100)
    given = parser.parse_args()
    for name in given.parts:
        with silenced():
            parts[name](given.draws)
        print()


if __name__ == "__main__":
    main()
