"""What a head may know about the labels: how common they are, which go together, and what they mean."""

import re
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from mlcc.errors import InputError, listed
from mlcc.nn.pretrained import loading, quiet_transformers

LEARNED = "learned"
GLOVE_DIM, GLOVE_NORM = 300, 6.5  # the original models were tuned for such vectors


@dataclass(frozen=True)
class LabelFacts:
    """What a head may know about the labels.

    Parameters
    ----------
    prior_logits : Tensor of shape (n_labels,)
        The logit of each label's prevalence.
    graph : Tensor of shape (n_labels, n_labels)
        At i, j: of the rows with label i whose label j is known, the share that have j.
    vectors : Tensor of shape (n_labels, length), or None
        The meaning of each label's name. None where the head asks for none, or is to learn its own.

    Examples
    --------
    >>> LabelFacts.from_rows(torch.tensor([[1.0, 1.0], [1.0, 0.0]])).graph[0]
    tensor([1.0000, 0.5000])
    """

    prior_logits: Tensor
    graph: Tensor
    vectors: Tensor | None

    @classmethod
    def from_rows(cls, y: Tensor, vectors: Tensor | None = None) -> "LabelFacts":
        """Count them in the training rows.

        Parameters
        ----------
        y : Tensor of shape (n_rows, n_labels)
            The labels, with NaN for unknown.
        vectors : Tensor of shape (n_labels, length), optional
            They are kept as they are.

        Returns
        -------
        LabelFacts
            Unknown labels count neither way.
        """
        prevalence = ((y == 1).sum(0) + 0.5) / ((~y.isnan()).sum(0) + 1)
        return cls(prevalence.logit(), label_graph(y), vectors)

    @property
    def count(self) -> int:
        """The number of labels."""
        return len(self.prior_logits)


def label_graph(y: Tensor) -> Tensor:
    """P_ij: of the images with label i whose label j is known, the share that have j."""
    positive, known = (y == 1).float(), (~y.isnan()).float()
    return (positive.T @ positive) / (positive.T @ known).clamp(min=1)


def label_vectors(names: list[str], source: str) -> Tensor | None:
    """Return a vector for each name, or None where they are to be learned.

    `source` is "learned", the path of a file in GloVe's format, or a sentence encoder.
    """
    if source == LEARNED:
        return None
    if Path(source).expanduser().is_file() or source.endswith((".txt", ".vec")):
        return _from_word_vectors(names, Path(source).expanduser())
    with loading("sentence encoder", source):
        transformers = quiet_transformers()
        tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        encoder = transformers.AutoModel.from_pretrained(source, dtype=torch.float32)
    tokens = tokenizer([spoken(name) for name in names], padding=True, truncation=True, return_tensors="pt")
    with torch.no_grad():
        summed = (encoder(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)
    return GLOVE_NORM * F.normalize(summed, dim=1)


def spoken(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().lower()


def _from_word_vectors(names: list[str], path: Path) -> Tensor:
    """Look the names up in a file of word vectors. A name of several words takes their mean."""
    wanted = {word for name in names for word in spoken(name).split()}
    found: dict[str, Tensor] = {}
    try:
        with path.open(encoding="utf-8-sig") as file:
            for line in file:
                word, _, numbers = line.partition(" ")
                if word in wanted and word not in found:
                    found[word] = torch.tensor([float(number) for number in numbers.split()])
        if not (missing := sorted(wanted - found.keys())):
            means = [torch.stack([found[word] for word in spoken(name).split()]).mean(0) for name in names]
            return torch.stack(means)
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} must hold a word and its numbers on each line, in UTF-8: {error}"
        ) from error
    raise InputError(
        f"{path} has no vector for {listed(missing)}. Rename those labels, or set label_vectors to a "
        f'sentence encoder or to "{LEARNED}".'
    )
