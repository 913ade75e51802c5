"""What a page holds for each label's view, which its script draws, and the mistakes that it lists."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np

from mlcc.console import printable
from mlcc.data.array_types import Indices
from mlcc.metrics.arithmetic import as_json
from mlcc.metrics.evaluation import Evaluation
from mlcc.metrics.mistakes import Entry, most_confident
from mlcc.metrics.profiles import Profile, profiles
from mlcc.metrics.verdicts import is_flagged
from mlcc.report import label_table
from mlcc.report.evidence import claim_and_delivery, precision_of, rates, verdict_with_range
from mlcc.report.names import label_url, named, slice_title
from mlcc.report.numbers import percent, probability
from mlcc.report.thumbnails import Thumbnails
from mlcc.support import Need

_MISTAKES_OF_EACH_KIND = 10
_MAX_SLICE_ROWS = 15_000  # of all views together, to keep the page light
_MAX_SMOOTH_CURVES = 100  # each takes a regression, and a kilobyte of the page
_TRUE_LABELS_NAMED = 6
_CHARACTERS_SHOWN = 300


class ShownMistake(NamedTuple):
    row: str
    label: str
    score: str
    true_labels: str
    picture: str  # its address, or empty
    text: str  # what the model read, or empty


class Views:
    """The data behind each label's view on a page.

    `sides` maps a heading to each set of scores that a view shows: one model, several models, or the scores
    before and after calibrating.
    """

    def __init__(
        self,
        sides: Mapping[str, Evaluation],
        names: Sequence[str],
        thumbnails: Thumbnails | None = None,
        texts: Mapping[str, str] | None = None,
    ) -> None:
        self.sides, self.thumbnails, self._texts = sides, thumbnails, texts or {}
        self._last = list(sides.values())[-1]
        self._worst = [most_confident(self._last.scored, truth, _MISTAKES_OF_EACH_KIND) for truth in (0, 1)]
        self._in_table = set(names)
        self._names = list(
            dict.fromkeys([*names, *(self._last.labels[each.label] for each in chain(*self._worst))])
        )

    @cached_property
    def mistakes(self) -> list[list[ShownMistake]]:
        """The last side's false alarms and misses, over all labels."""
        kinds, scored = [], self._last.scored
        for entries in self._worst:
            ids = [scored.row_id(entry.row) for entry in entries]
            pictures = self.thumbnails.large(ids, entries) if self.thumbnails else [""] * len(ids)
            kinds.append(
                [
                    ShownMistake(
                        key,
                        scored.labels[label],
                        probability(p),
                        _true_labels(self._last, row),
                        picture,
                        self._text(key),
                    )
                    for (row, label, p), key, picture in zip(entries, ids, pictures, strict=True)
                ]
            )
        return kinds

    def sketch(self, name: str) -> tuple[str, str]:
        of_sides = [side[name] for side in self._profiles.values() if name in side]
        return label_table.sketch(of_sides[-1].reliability)

    def data(self) -> dict[str, Any]:
        rows = self._rows()
        place = {key: at for at, key in enumerate(rows)}
        pictures = self.thumbnails.small(list(rows)) if self.thumbnails else {}

        def listed(side: str, entries: list[Entry]) -> list[tuple[int, str]]:
            return [
                (
                    place[self.sides[side].scored.row_id(row)],
                    "not listed" if math.isnan(p) else probability(p),
                )
                for row, _, p in entries
            ]

        def drawn(side: str, name: str, profile: Profile) -> dict[str, Any]:
            bins = profile.reliability
            return {
                "bins": np.round([bins.claimed, bins.observed, bins.low, bins.high], 3).tolist(),
                "smooth": self._smooth_curve(self.sides[side], name),
                "counts": bins.count.tolist(),
                "curve": [profile.cuts.tolist(), profile.predicted.tolist(), profile.true_positives.tolist()],
                "positives": profile.positives,
                "cut": as_json(profile.lowest_yes) if self.sides[side].has_thresholds else 0.5,
                "mistakes": [listed(side, profile.false_alarms), listed(side, profile.misses)],
            }

        slices = self._slices()
        return {
            "sides": [
                {"title": printable(title), "thresholds": side.has_thresholds}
                for title, side in self.sides.items()
            ],
            "slices": len(self._last.slices),
            "others": self._labels_not_in_table(),
            "rows": [
                [printable(key), true, pictures.get(key, ""), self._text(key)] for key, true in rows.items()
            ],
            "labels": {
                label_url(name): {
                    "name": printable(name),
                    "sides": [
                        drawn(side, name, of[name]) if name in of else None
                        for side, of in self._profiles.items()
                    ],
                    "slices": slices.get(name, []),
                }
                for name in self._names
            },
        }

    @cached_property
    def _profiles(self) -> dict[str, dict[str, Profile]]:
        """The profiles by side and then by label. Models of top-k scores need not list the same labels."""
        found = {}
        for title, side in self.sides.items():
            names, labels = self._shown_labels_of(side)
            found[title] = dict(zip(names, profiles(side.statistics, labels), strict=True))
        return found

    def _smooth_curve(self, side: Evaluation, name: str) -> list[list[float]] | None:
        if len(self._names) > _MAX_SMOOTH_CURVES or not side.kind.has(Need.EVERY_SCORE):
            return None
        curve = side.calibration_curve(name)
        points = np.round([curve.claimed, curve.observed, curve.low, curve.high], 4)
        return points.tolist() if points.size else None

    def _labels_not_in_table(self) -> list[tuple[str, int, int, int]]:
        """For the search, each label that has no row, with its positives, yeses and right yeses."""
        counts = self._last.statistics.micro_counts
        figures = np.rint([counts.positives, counts.predicted, counts.true_positives]).astype(int).T.tolist()
        return [
            (printable(name), positives, yeses, right)
            for name, (positives, yeses, right) in zip(self._last.labels, figures, strict=True)
            if name not in self._in_table
        ]

    def _text(self, key: str) -> str:
        text = " ".join(self._texts.get(key, "").split())
        return printable(text if len(text) <= _CHARACTERS_SHOWN else text[:_CHARACTERS_SHOWN] + "…")

    def _shown_labels_of(self, side: Evaluation) -> tuple[list[str], Indices]:
        place = {name: label for label, name in enumerate(side.labels)}
        names = [name for name in self._names if name in place]
        return names, np.array([place[name] for name in names], np.intp)

    def _rows(self) -> dict[str, str]:
        """Map the id of each row that a view lists to its true labels.

        Every label's worst mistakes come first, since the space for thumbnails may run out.
        """
        lists = [
            [(self.sides[side], entry.row) for entry in entries]
            for side, by_name in reversed(self._profiles.items())
            for profile in by_name.values()
            for entries in (profile.false_alarms, profile.misses)
        ]
        in_turn = dict.fromkeys(filter(None, chain(*zip_longest(*lists))))
        return {side.scored.row_id(row): _true_labels(side, row) for side, row in in_turn}

    def _slices(self) -> dict[str, list[list[str]]]:
        """For each label a row for each slice, or where they are too many, its flagged and largest ones."""
        names, labels = self._shown_labels_of(self._last)
        parts = {title: part.statistics.label_results(labels) for title, part in self._last.slices.items()}
        most, found = max(3, _MAX_SLICE_ROWS // len(names)), {}
        for at, name in enumerate(names if parts else ()):
            results = {title: of_slice[at] for title, of_slice in parts.items()}
            first = sorted(
                results, key=lambda key: (not is_flagged(results[key]["verdict"]), -results[key]["positives"])
            )
            found[name] = [_slice_row(title, results[title]) for title in first[:most]]
        return found


def _true_labels(side: Evaluation, row: int) -> str:
    true = side.scored.true_labels(row)
    return named(true, _TRUE_LABELS_NAMED, labels=False) if true else "none"


def _slice_row(title: str, row: Any) -> list[str]:
    return [
        printable(slice_title(title)),
        verdict_with_range(row),
        *rates(*claim_and_delivery(row)),
        f"{row['positives']:,}",
        percent(precision_of(row)),
        percent(row["recall"]),
    ]
