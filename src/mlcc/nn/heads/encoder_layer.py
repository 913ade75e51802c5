"""A post-norm transformer layer that computes only the tokens asked of it."""

from torch import Tensor, nn
from torch.nn import functional as F

from mlcc.nn.dropout import Dropout
from mlcc.nn.pooling import mask_padding


class EncoderLayer(nn.Module):
    """`nn.TransformerEncoderLayer`, with its weights' names, and a dropout that is cheap on a CPU."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.self_attn = nn.MultiheadAttention(width, heads)  # holds the weights; `_attend` applies them
        self.linear1, self.linear2 = nn.Linear(width, width), nn.Linear(width, width)
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = Dropout(dropout)

    def forward(self, tokens: Tensor, first: int = 0, mask: Tensor | None = None) -> Tensor:
        """The new tokens from `first` on. They attend to all the tokens that `mask` leaves."""
        x = self.norm1(tokens[:, first:] + self.dropout(self._attend(tokens, first, mask)))
        return self.norm2(x + self.dropout(self.linear2(self.dropout(self.linear1(x).relu()))))

    def _attend(self, tokens: Tensor, first: int, mask: Tensor | None) -> Tensor:
        attention = self.self_attn
        projected = F.linear(tokens, attention.in_proj_weight, attention.in_proj_bias)
        queries, keys, values = projected.unflatten(-1, (3, attention.num_heads, -1)).permute(2, 0, 3, 1, 4)
        queries = queries[:, :, first:]
        if self.training and tokens.device.type == "cpu":  # no fused kernel there takes dropout
            weights = mask_padding(queries * attention.head_dim**-0.5 @ keys.mT, mask).softmax(-1)
            mixed = self.dropout(weights) @ values
        else:
            dropout = self.dropout.p if self.training else 0.0
            real = None if mask is None else mask[:, None, None]
            mixed = F.scaled_dot_product_attention(queries, keys, values, real, dropout_p=dropout)
        return attention.out_proj(mixed.transpose(1, 2).flatten(2))
