"""What the user wants of the decisions, and how to say what that promises."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

from mlcc.errors import InputError

DEFAULT_CONFIDENCE = 0.95
PER_LABEL_GUARANTEES = ("recall", "precision")
GUARANTEES = (*PER_LABEL_GUARANTEES, "row_recall")
GOALS = ("even", "f1", "miss_cost", *GUARANTEES)


@dataclass(frozen=True)
class Goal:
    name: str = "even"
    target: float = math.nan  # the cost, the recall or the precision
    confidence: float = math.nan

    @classmethod
    def of(cls, *, f1: bool = False, confidence: float = DEFAULT_CONFIDENCE, **targets: Any) -> Self:
        """From a calibrator's parameters, of which at most one names a goal."""
        asked = {name: value for name, value in targets.items() if value is not None}
        names = [*asked, *["f1"] * bool(f1)]
        if len(names) > 1:
            both = " and ".join(name.replace("_", " ") for name in names)
            raise InputError(f"One threshold cannot serve several goals ({both}). Choose one.")
        name = names[0] if names else "even"
        if name == "miss_cost":
            if not (isinstance(asked[name], Real) and 0 < asked[name] < math.inf):
                raise InputError(
                    f"The miss cost is {asked[name]!r}. Give the number of false alarms that are as bad as "
                    "one miss: a number above 0."
                )
            return cls(name, float(asked[name]))
        if name in PER_LABEL_GUARANTEES:
            return cls(name, _share(name, asked[name]), _share("confidence", confidence))
        return cls(name, _share(name, asked[name])) if name in asked else cls(name)

    def parameters(self) -> dict[str, Any]:
        """The inverse of `of`."""
        if self.name in ("even", "f1"):
            return {"f1": self.name == "f1"}
        return {self.name: self.target} | (
            {} if math.isnan(self.confidence) else {"confidence": self.confidence}
        )

    def wording(self, *, grouped: bool = False) -> tuple[str, str, str]:
        """What was asked for, what is promised, and what is not."""
        asked, promised, not_promised = (
            text.format(
                cost=f"{self.target:g}",
                cut=f"{1 / (1 + self.target):.3g}",
                target=f"{self.target * 100:.10g}%",
                confidence=f"{self.confidence * 100:.10g}%",
            )
            for text in _WORDING[self.name]
        )
        if grouped and self.name in GUARANTEES:
            promised += " Each group counts once, however many rows it has."
        return asked, promised, not_promised


def _share(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(
            f"The {name.replace('_', ' ')} is {value!r}. Give a share strictly between 0 and 1, as in 0.9."
        )
    return float(value)


_NO_GUARANTEE = "Any particular recall or precision."
_WORDING = {
    "even": (
        "Say yes where a label is more likely true than not (calibrated probability 0.5 or more).",
        "The fewest mistakes, as far as the calibrated probabilities are right.",
        f"{_NO_GUARANTEE} A rare label may never be predicted.",
    ),
    "miss_cost": (
        "A miss costs {cost} times a false alarm, so say yes from a calibrated probability of {cut}.",
        "The lowest expected cost, as far as the calibrated probabilities are right.",
        _NO_GUARANTEE,
    ),
    "f1": (
        "The best F1 for each label.",
        "The highest expected F1, as far as the calibrated probabilities are right.",
        _NO_GUARANTEE,
    ),
    "recall": (
        "Find at least {target} of each label's positives.",
        "For each label with a threshold, with {confidence} confidence: recall on new rows like these "
        "is at least {target}.",
        "Any precision; or that every label holds at once, as the confidence is for one label at a time.",
    ),
    "precision": (
        "At least {target} of each label's alarms are true.",
        "For each label with a threshold, with {confidence} confidence: precision on new rows like these "
        "is at least {target}.",
        "Any recall; that every label holds at once, as the confidence is for one label at a time; or "
        "anything once a label becomes rarer than it is here.",
    ),
    "row_recall": (
        "Find {target} of a row's true labels, on average.",
        "Averaged over new rows like these, and over the luck of the rows fitted, recall per row is at least "
        "{target}.",
        "That this one fit reaches it (up to about half fall a little short), or that any one row or label "
        "does: a hard label can get far less.",
    ),
}
