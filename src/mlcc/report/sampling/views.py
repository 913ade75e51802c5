"""The view of each label on an estimate's page."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mlcc.console import printable
from mlcc.data.scored import ScoredLabels
from mlcc.metrics.profiles import cuts_among
from mlcc.report import label_table
from mlcc.report.names import label_url
from mlcc.report.numbers import probability
from mlcc.report.thumbnails import Thumbnails
from mlcc.sampling.from_answers import SampledStatistics
from mlcc.sampling.statistics import PopulationStatistics

_MISTAKES = 5


class EstimateViews:
    """The counterpart of `label_views.Views` for an estimate, with the methods that the page calls."""

    def __init__(
        self, statistics: PopulationStatistics, names: Sequence[str], images: str | Path | None
    ) -> None:
        self._statistics, self._images = statistics, images
        self._sampled = statistics if isinstance(statistics, SampledStatistics) else None
        place = {name: at for at, name in enumerate(statistics.labels)}
        self._labels = {name: place[name] for name in names}

    def sketch(self, name: str) -> tuple[str, str]:
        return (
            label_table.sketch(self._sampled.reliabilities[self._labels[name]]) if self._sampled else ("", "")
        )

    def data(self) -> dict[str, Any]:
        ids: list[str] = []  # of the mistakes that are listed
        labels = {
            label_url(name): {
                "name": printable(name),
                "sides": [_side(self._sampled, label, ids)] if self._sampled else [],
                "slices": [],
            }
            for name, label in self._labels.items()
        }
        pictures = self._pictures(list(dict.fromkeys(ids)))
        return {
            "sides": [{"title": "", "thresholds": self._statistics.has_thresholds}],
            "slices": 0,
            "rows": [[printable(key), "", pictures.get(key, "")] for key in ids],
            "labels": labels,
            "others": [],
        }

    def _pictures(self, ids: list[str]) -> dict[str, str]:
        nothing = np.empty((len(ids), 0))
        rows = replace(
            ScoredLabels.from_arrays(nothing, nothing, ids=ids), source=self._statistics.population.source
        )
        thumbnails = Thumbnails.find(self._images, rows) if ids else None
        return thumbnails.small(ids) if thumbnails else {}


def _side(statistics: SampledStatistics, label: int, ids: list[str]) -> dict[str, Any]:
    """Return the data of one label's view. The ids of the mistakes that it lists are appended to `ids`."""
    sample = statistics.checked.samples[label]
    claims = statistics.claims[label]
    bins = statistics.reliabilities[label]
    count, expected = sample.bins.count, statistics.checked.posterior.expected(label)
    p, yes = claims.p[sample.place], claims.yes > 0.5
    cuts = cuts_among(np.sort(p[sample.y == 1]), claims.p.max(initial=1e-9))
    cuts = np.array(
        [cut for cut in cuts if sample.covers(count * (claims.p >= cut), count @ (claims.p >= cut))] or [1.0]
    )
    reached, is_decided = claims.p >= cuts[:, None], claims.referred[sample.place] < 0.5
    mistakes = []
    for wrong, sign in ((yes[sample.place] & (sample.y == 0), -1), (~yes[sample.place] & (sample.y == 1), 1)):
        worst = sorted(np.flatnonzero(wrong & is_decided), key=lambda at: sign * p[at])[:_MISTAKES]
        mistakes.append([(len(ids) + place, probability(p[at])) for place, at in enumerate(worst)])
        ids += [sample.ids[at] for at in worst]
    return {
        "bins": np.round([bins.claimed, bins.observed, bins.low, bins.high], 3).tolist(),
        "counts": bins.count.tolist(),
        "curve": [
            cuts.tolist(),
            *(np.rint(reached @ each).astype(int).tolist() for each in (count, expected)),
        ],
        "positives": 0 if statistics.results[label]["count_is_floor"] else round(expected.sum()),
        "cut": float(claims.p[yes].min()) if yes.any() else None,
        "mistakes": mistakes,
        "estimated": True,
    }
