"""Multi-label scores that you can trust: measure, repair and threshold them, or train a calibrated model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlcc.errors import InputError as InputError

if TYPE_CHECKING:
    from mlcc.api.accumulator import Accumulator as Accumulator
    from mlcc.api.comparison import compare as compare
    from mlcc.api.drawing import sample as sample
    from mlcc.api.evaluation import evaluate as evaluate
    from mlcc.api.reading import read_labels as read_labels
    from mlcc.api.reading import read_scores as read_scores
    from mlcc.api.run import load as load
    from mlcc.api.sampling import estimate as estimate
    from mlcc.api.suggestions import suggest as suggest
    from mlcc.api.tagging import Tagger as Tagger
    from mlcc.api.tagging import tag as tag
    from mlcc.api.training import train as train
    from mlcc.posthoc import Calibrator as Calibrator

__version__ = "0.2.0"

# Imported on first use, so that `import mlcc` and `mlcc --help` are quick.
_HOMES = {
    "Accumulator": "mlcc.api.accumulator",
    "Calibrator": "mlcc.posthoc",
    "Tagger": "mlcc.api.tagging",
    "compare": "mlcc.api.comparison",
    "estimate": "mlcc.api.sampling",
    "evaluate": "mlcc.api.evaluation",
    "load": "mlcc.api.run",
    "read_labels": "mlcc.api.reading",
    "read_scores": "mlcc.api.reading",
    "sample": "mlcc.api.drawing",
    "suggest": "mlcc.api.suggestions",
    "tag": "mlcc.api.tagging",
    "train": "mlcc.api.training",
}
_SUBPACKAGES = ("data", "nn", "posthoc", "report", "testing")  # those whose names the docs teach
__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"mlcc.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'mlcc' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(__all__)
