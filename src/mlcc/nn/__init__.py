"""Models and losses for a training loop of one's own. Needs the `train` extra."""

from mlcc.errors import require_extra

require_extra("train", "torch")

from mlcc.nn.dclr.loss import DCLRLoss  # noqa: E402
from mlcc.nn.methods import create_loss  # noqa: E402
from mlcc.nn.model import create_model  # noqa: E402

__all__ = ["DCLRLoss", "create_loss", "create_model"]
