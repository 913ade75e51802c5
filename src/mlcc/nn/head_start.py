"""A head start from the labels' names: their embeddings, and the zero-shot logit of a whole image."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mlcc.console import note, progress
from mlcc.nn.encoders import AnyFeatures
from mlcc.nn.encoders.texts import TextEncoder
from mlcc.nn.labels import spoken
from mlcc.nn.name_start import content_token_mask
from mlcc.nn.pooling import mean_of_cells
from mlcc.nn.pretrained import loading, quiet_transformers

_MIN_MEAN_AUROC = 0.6
_TOKENIZER_FILES = ("tokenizer.json", "spiece.model", "tokenizer.model", "vocab.json", "vocab.txt")


class Prompt(NamedTuple):
    name: str
    description: str  # used in place of the name, unless it is empty


class NameEmbeddings(NamedTuple):
    texts: Tensor  # C × E, scaled so that a dot product with a unit image vector is the zero-shot logit
    projection: Tensor  # E × D, from the backbone's pooled vector to the texts' space

    def zero_shot(self, pooled: Tensor) -> Tensor:
        return F.normalize(pooled @ self.projection.T, dim=-1) @ self.texts.T


# A cache: it takes a key and a function, and returns a stored result or calls the function.
TensorCache = Callable[[str, Callable[[], Tensor]], Tensor]


def embed_names(
    model: Any,
    names: list[str],
    descriptions: dict[str, str] | None = None,
    cache: TensorCache = lambda _, compute: compute(),
) -> NameEmbeddings | None:
    """Embed the labels' names with the whole model that `load_backbone` returns.

    Return None if that has no text tower.
    """
    return embed_prompts(model, [Prompt(name, (descriptions or {}).get(name, "")) for name in names], cache)


def embed_prompts(model: Any, labels: Sequence[Prompt], cache: TensorCache) -> NameEmbeddings | None:
    """Embed names or descriptions, with a text encoder or with a model as for `embed_names`."""
    if isinstance(model, TextEncoder):
        return _embed_as_texts(model, [description or spoken(name) for name, description in labels])
    if model is None or model.config.model_type not in ("siglip", "clip"):
        return None
    folder = Path(model.name_or_path)
    if folder.is_dir() and not any((folder / name).exists() for name in _TOKENIZER_FILES):
        note(f"{folder} holds no tokenizer, so the labels' names cannot be used.")
        return None
    subjects = [description or f"a {spoken(name)}" for name, description in labels]
    prompts = [f"a photo of {subject.strip().rstrip('.').lower()}." for subject in subjects]
    with loading("tokenizer of", model.name_or_path):
        tokenizer = quiet_transformers().AutoTokenizer.from_pretrained(model.name_or_path)
    # SigLIP reads its last position, and was trained with every text padded to full length and no mask.
    length = model.config.text_config.max_position_embeddings
    tokens = tokenizer(prompts, padding="max_length", max_length=length, truncation=True, return_tensors="pt")

    @torch.no_grad()
    def embed() -> Tensor:
        outputs = []
        with progress("Reading the names", len(prompts)) as advance:
            for ids in tokens["input_ids"].split(32):
                output = model.get_text_features(input_ids=ids)
                outputs.append(getattr(output, "pooler_output", output))  # transformers 4 gives tensors
                advance(len(ids))
        return F.normalize(torch.cat(outputs), dim=1) * model.logit_scale.exp()

    projection = getattr(model, "text_projection", nn.Identity())
    # The token embeddings are most of the model, so the cache key covers only the rows that are read.
    table = model.text_model.embeddings.token_embedding.weight
    key = hashlib.sha256(table.detach()[tokens["input_ids"]].numpy().data)
    for weight in (model.logit_scale, *model.text_model.parameters(), *projection.parameters()):
        if weight is not table:
            key.update(weight.detach().contiguous().numpy().data)
    scaled = cache(key.hexdigest()[:32], embed).view(len(prompts), -1)
    if hasattr(model, "visual_projection"):
        return NameEmbeddings(scaled, model.visual_projection.weight.detach())
    return NameEmbeddings(scaled, torch.eye(scaled.shape[1]))


@torch.no_grad()
def _embed_as_texts(encoder: TextEncoder, prompts: list[str]) -> NameEmbeddings:
    """Embed each prompt as the mean of its content tokens, scaled to length 1."""
    device, added = encoder.tokenizer_json.device, torch.tensor(encoder.added_tokens())
    features = encoder.eval()(encoder.batch([encoder.read(prompt) for prompt in prompts]).to(device))
    means = mean_of_cells(features.cells.cpu(), content_token_mask(features.mask.cpu(), added))
    return NameEmbeddings(F.normalize(means, dim=1), torch.eye(encoder.dim))


class HeadStart(nn.Module):
    """Adds a learned multiple of each label's zero-shot logit, less its mean over the training rows."""

    texts: Tensor
    projection: Tensor
    centre: Tensor

    def __init__(self, num_labels: int, text_dim: int, dim: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.tensor(0.4))
        self.register_buffer("texts", torch.zeros(num_labels, text_dim))
        self.register_buffer("projection", torch.zeros(text_dim, dim))
        self.register_buffer("centre", torch.zeros(num_labels))

    def forward(self, features: AnyFeatures) -> Tensor:
        zero_shot = NameEmbeddings(self.texts, self.projection).zero_shot(features.pooled)
        return self.weight * (zero_shot - self.centre)

    def fit(self, names: NameEmbeddings, pooled: Tensor, y: Tensor) -> int:
        """Take up the names that say something about the training rows, and return how many do."""
        logits = names.zero_shot(pooled)
        useful = torch.from_numpy(useful_names(logits.numpy(), y.numpy()))
        self.texts.copy_(names.texts * useful[:, None])
        self.projection.copy_(names.projection)
        self.centre.copy_(logits.mean(0) * useful)
        return int(useful.sum())


def useful_names(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return, for each label, whether its name's scores rank `y` at least as well as chance."""
    aurocs = _aurocs(scores, y)
    tested = aurocs[~np.isnan(aurocs)]
    # One label has too few rows to judge its name by, so all the names are judged together first.
    return ~(aurocs < 0.5) & (len(tested) > 0 and tested.mean() >= _MIN_MEAN_AUROC)


def _aurocs(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    from sklearn.metrics import roc_auc_score

    aurocs = np.full(y.shape[1], np.nan)
    for label, known in enumerate(~np.isnan(y).T):
        if len(np.unique(y[known, label])) == 2:
            aurocs[label] = roc_auc_score(y[known, label], scores[known, label])
    return aurocs
