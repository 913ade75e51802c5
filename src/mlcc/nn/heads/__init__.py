"""The table of heads."""

from mlcc.nn.heads.attention import AttentionHead
from mlcc.nn.heads.base import Head
from mlcc.nn.heads.ctran import CTran
from mlcc.nn.heads.linear import LinearHead
from mlcc.nn.heads.mlgcn import MLGCN
from mlcc.nn.heads.ssgrl import SSGRL

HEADS: dict[str, type[Head]] = {
    "linear": LinearHead,
    "ssgrl": SSGRL,
    "mlgcn": MLGCN,
    "ctran": CTran,
    "attention": AttentionHead,
}
