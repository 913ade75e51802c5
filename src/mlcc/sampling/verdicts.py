"""A label's verdict from its own weighted answers, so that no label is flagged for another's fault."""

import numpy as np

from mlcc.data.array_types import Floats
from mlcc.metrics.verdicts import (
    GROSS_FACTOR,
    GROSS_SHARE,
    MIN_POSITIVES,
    MIN_RELEVANT_GAP,
    NO_FAULT,
    OVERCONFIDENT,
    POSSIBLE_FAULT,
    RISK,
    SUSPECT_GAP,
    TOO_FEW,
    UNDERCONFIDENT,
)
from mlcc.sampling.bounds import share_bounds
from mlcc.sampling.sample import LabelSample
from mlcc.sampling.statistics import Row


def verdict_from_answers(sample: LabelSample, p: Floats, positives: Floats, row: Row, n_judged: int) -> Row:
    """`p` and `positives` are by bin, and `row` has the label's figures. `n_judged` labels share the risk."""
    count = sample.bins.count
    for side, chosen, share_of_risk in (("high", p >= 0.5, 0.8), ("low", p < 0.5, 0.2)):
        entries = count[chosen].sum()
        if not entries or not sample.covers(count * chosen, entries):
            continue
        claimed, observed = count[chosen] @ p[chosen] / entries, positives[chosen].sum() / entries
        least, most = share_bounds(sample, chosen, RISK * share_of_risk / n_judged, of_new_rows=True)
        gap = abs(claimed - observed)
        many_times = max(claimed, observed) >= GROSS_FACTOR * min(claimed, observed)
        is_gross = many_times and gap * entries >= GROSS_SHARE * row["count"]
        matters = gap >= MIN_RELEVANT_GAP or is_gross
        if matters and not least <= claimed <= most:
            return {"verdict": OVERCONFIDENT if claimed > most else UNDERCONFIDENT, "fault": side}

    claimed, (low, high) = row["claimed"], row["observed_interval"]
    if claimed - SUSPECT_GAP <= low and high <= claimed + SUSPECT_GAP:
        return {"verdict": NO_FAULT, "fault": None}
    looks_off = abs(claimed - row["observed"]) >= SUSPECT_GAP
    has_evidence = not low <= claimed <= high or np.count_nonzero(sample.y == 1) >= MIN_POSITIVES
    return {"verdict": POSSIBLE_FAULT if looks_off and has_evidence else TOO_FEW, "fault": None}
