"""The tables that only top-k scores have."""

from typing import Any

import numpy as np

from mlcc.metrics.evaluation import Evaluation
from mlcc.report.evidence import claim_and_delivery, precision_of, rates, short_range
from mlcc.report.names import slice_title
from mlcc.report.numbers import UNDEFINED, number, percent
from mlcc.report.tables import Rows
from mlcc.report.top_k_answer import band_title

_JUDGED = ("Verdict", "Claims", "Delivers", "Positives", "Listed")


def bands(evaluation: Evaluation) -> Rows:
    rows = [[band_title(band), f"{band['labels']:,}", *_judged(band)] for band in evaluation.bands]
    if evaluation.statistics.frequencies.of_training:
        return [["True in training", "Labels", *_JUDGED], *rows]
    listed, *_, positives = evaluation.statistics.label_totals
    if (never := positives[listed == 0]).any():  # these labels are in no band
        counts = f"{np.count_nonzero(never):,}", f"{never.sum():,.0f}"
        rows.insert(0, ["0", counts[0], "never listed", UNDEFINED, UNDEFINED, counts[1], "0%"])
    return [["Times listed", "Labels", *_JUDGED], *rows]


def labels(evaluation: Evaluation, most: int) -> Rows:
    return [["Label", *_JUDGED, "Prec.", "Recall"]] + [
        [name, *_judged(row), percent(precision_of(row)), percent(row["recall"])]
        for name, row in evaluation.first_labels(most).items()
    ]


def slices(evaluation: Evaluation) -> Rows:
    return [["Slice", "Rows", "Listed", "nDCG@5", "Micro F1", "ECE", "Floor", "Bands at fault"]] + [
        [
            slice_title(name),
            f"{part.rows:,}",
            percent(part.listed_share),
            *map(number, (part.ndcg_at_5, part.micro_f1, part.ece, part.ece_floor)),
            f"{len(part.flagged_bands)} of {len(part.bands)}",
        ]
        for name, part in evaluation.slices.items()
    ]


def _judged(row: Any) -> list[str]:
    return [
        row["verdict"] + (f" ({short_range(row) or 'from 0.5'})" if row["evidence"] else ""),
        *rates(*claim_and_delivery(row)),
        f"{row['positives']:,}",
        percent(row["positives_listed"] / row["positives"] if row["positives"] else None),
    ]
