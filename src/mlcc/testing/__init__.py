"""The tests that every loss, head and curve must pass, for pytest. See docs/guides/extending.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from mlcc.testing.curves import CurveSuite as CurveSuite
    from mlcc.testing.heads import HeadSuite as HeadSuite
    from mlcc.testing.losses import LossSuite as LossSuite

# Imported on first use, since the curves' suite needs no torch.
_HOMES = {
    "CurveSuite": "mlcc.testing.curves",
    "HeadSuite": "mlcc.testing.heads",
    "LossSuite": "mlcc.testing.losses",
}
__all__ = [*_HOMES]
pytest.register_assert_rewrite(*_HOMES.values())


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mlcc.testing' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
