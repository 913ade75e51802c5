"""The encoder of texts: a transformer with its tokenizer. Tokens are its cells."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from mlcc.data.texts import note_cut_texts
from mlcc.nn.encoders.base import Encoder, TokenFeatures, hash_weights
from mlcc.nn.pooling import mask_padding, mean_of_cells
from mlcc.nn.pretrained import quiet_transformers, without_code_references, without_pooler

PADDING = -1  # pads a batch of token ids, which then needs neither a mask nor a pad token
_TEXTS_AT_ONCE = 256
Pooling = Literal["mean", "first", "last", "max"]


class TextEncoder(Encoder):
    """Takes B × S token ids. The tokenizer's JSON lies among the weights, under their checksum."""

    num_cells = None
    tokenizer_json: Tensor

    def __init__(
        self,
        config: dict[str, Any],
        net: Any,
        tokenizer: bytes,
        max_tokens: int,
        prefix: str,
        pooling: Pooling = "mean",
    ) -> None:
        super().__init__()
        self.config, self.net, self.max_tokens, self.prefix = config, net, max_tokens, prefix
        self.pooling = pooling
        self.register_buffer("tokenizer_json", torch.frombuffer(bytearray(tokenizer), dtype=torch.uint8))
        self.pad_id = getattr(net.config, "pad_token_id", None) or 0
        with torch.no_grad():
            self.dim = self.eval()(torch.zeros(1, 2, dtype=torch.long)).pooled.shape[1]
        self.train()

    @classmethod
    def rebuild(cls, architecture: dict[str, Any], preprocessing: dict[str, Any]) -> Self:
        config = quiet_transformers().AutoConfig.for_model(
            **without_code_references(architecture["architecture"])
        )
        whole = auto_class(config).from_config(
            config, trust_remote_code=False, dtype=torch.float32, **without_pooler(config)
        )
        blank = bytes(architecture["tokenizer_bytes"])
        return cls(architecture["architecture"], encoding_part(whole), blank, **preprocessing)

    def architecture(self) -> dict[str, Any]:
        return {"library": "text", "architecture": self.config, "tokenizer_bytes": len(self.tokenizer_json)}

    def preprocessing(self) -> dict[str, Any]:
        return {"max_tokens": self.max_tokens, "prefix": self.prefix, "pooling": self.pooling}

    def fingerprint(self) -> str:
        # Runs that predate the other poolings must find the same fingerprint when they are resumed.
        pooling = [] if self.pooling == "mean" else [self.pooling]
        return hash_weights(["text", self.max_tokens, self.prefix, *pooling], self.state_dict())

    @cached_property
    def tokenizer(self) -> Any:
        """A `tokenizers.Tokenizer`, which is data alone. It cuts long texts, and pads none."""
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_buffer(self.tokenizer_json.cpu().numpy().tobytes())
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.max_tokens)
        return tokenizer

    def padding_tokenizer(self) -> str:
        """Return the tokenizer as JSON with padding on, for those who batch texts without mlcc."""
        tokenizer = copy.deepcopy(self.tokenizer)
        tokenizer.enable_padding(pad_id=self.pad_id, pad_token=tokenizer.id_to_token(self.pad_id) or "")
        return tokenizer.to_str()

    def read(self, source: str) -> Tensor:
        # With no special tokens, as in GPT-2, the empty text would have no cell.
        return torch.tensor(self.tokenizer.encode(self.prefix + source).ids or [self.pad_id])

    def added_tokens(self) -> tuple[int, int]:
        """How many tokens come before a text's own, with those of the prefix, and how many after them."""
        tokens = self.tokenizer.encode(self.prefix + "a")
        last = max((at for at, special in enumerate(tokens.special_tokens_mask) if not special), default=0)
        return last, max(len(tokens) - 1 - last, 0)

    def lengths(self, sources: Sequence[str]) -> np.ndarray:
        lengths = [
            max(len(tokens), 1)
            for start in range(0, len(sources), _TEXTS_AT_ONCE)
            for tokens in self.tokenizer.encode_batch_fast(
                [self.prefix + text for text in sources[start : start + _TEXTS_AT_ONCE]]
            )
        ]
        return np.array(lengths, int)

    def check(self, sources: Sequence[str]) -> None:
        note_cut_texts(self.tokenizer, self.prefix, sources)

    def set_trainable(self, trainable: bool) -> None:
        """Keep the token embeddings frozen.

        They are up to half of the weights, and a step reads few of them.
        """
        super().set_trainable(trainable)
        self.net.get_input_embeddings().requires_grad_(False)

    def batch(self, inputs: Sequence[Tensor]) -> Tensor:
        return pad_sequence(list(inputs), batch_first=True, padding_value=PADDING)

    def forward(self, batch: Tensor) -> TokenFeatures:
        mask = batch != PADDING
        if torch.compiler.is_compiling():  # splitting by length would fix the shapes in the graph
            cells = self._token_features(batch)
        else:
            lengths, order = mask.sum(1).sort(stable=True)
            # Texts of like length run together, which spares most of the padding.
            pass_cost_in_tokens = 32 if batch.device.type == "cpu" else 4096
            sizes = _split_by_length(lengths.cpu().numpy(), pass_cost_in_tokens)
            parts = [
                self._token_features(batch[rows, : int(part_lengths[-1])])
                for rows, part_lengths in zip(order.split(sizes), lengths.split(sizes), strict=True)
            ]
            cells = torch.cat([F.pad(part, (0, 0, 0, batch.shape[1] - part.shape[1])) for part in parts])
            cells = cells[order.argsort()]
        return TokenFeatures(cells, self._pooled(cells, mask), mask)

    def _pooled(self, cells: Tensor, mask: Tensor) -> Tensor:
        if self.pooling == "first":
            return cells[:, 0]
        if self.pooling == "last":
            return mean_of_cells(cells, mask & (mask.long().cumsum(1) == mask.sum(1, keepdim=True)))
        if self.pooling == "max":
            return mask_padding(cells.mT, mask).amax(-1)
        return mean_of_cells(cells, mask)

    def _token_features(self, batch: Tensor) -> Tensor:
        mask = batch != PADDING
        ids = torch.where(mask, batch, self.pad_id)
        return self.net(input_ids=ids, attention_mask=mask.long(), return_dict=True).last_hidden_state


def _split_by_length(lengths: np.ndarray, cost: int) -> list[int]:
    """Split sorted lengths into runs, and return their sizes.

    A split is made only where it saves more than `cost` tokens of padding.
    """
    saved = np.arange(1, len(lengths) + 1) * (lengths[-1] - lengths)
    if saved.max() <= cost:
        return [len(lengths)]
    cut = saved.argmax() + 1
    return _split_by_length(lengths[:cut], cost) + _split_by_length(lengths[cut:], cost)


def auto_class(config: Any) -> Any:
    """Return the transformers class that loads this model, without its decoder where that is possible."""
    transformers = quiet_transformers()
    has_own = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
    return transformers.AutoModelForTextEncoding if has_own else transformers.AutoModel


def encoding_part(whole: Any) -> Any:
    """Return the encoder of an encoder-decoder model such as T5 or BART, and any other model whole."""
    whole.config.use_cache = False
    return whole.get_encoder() if whole.config.is_encoder_decoder or hasattr(whole, "shared") else whole
