"""What a run and an exported file have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

import numpy as np

from mlcc.errors import InputError

if TYPE_CHECKING:
    from mlcc.posthoc import Calibrator

Kind = Literal["images", "texts", "embeddings"]
NOUNS: dict[Kind, str] = {"images": "image", "texts": "text", "embeddings": "row"}
Input = TypeVar("Input")


@dataclass(frozen=True, eq=False)
class Request:
    """What the caller wants for its inputs, besides or in place of calibrated probabilities."""

    raw: bool = False
    decisions: bool = False
    known: np.ndarray | None = None  # for each input, the labels that are known already, and NaN for the rest
    attention: Path | None = None  # a folder for pictures of where the model looked
    overwrite: bool = False  # whether those pictures may replace other files


class Answered(NamedTuple):
    """One batch of results."""

    rows: list[int]  # the positions of the inputs that could be read
    probabilities: np.ndarray
    decisions: np.ndarray | None  # where they were requested
    failures: list[str]  # a message for each of the other inputs


class Scorer(ABC):
    """A trained model with its calibrator. The code that reads inputs and writes outputs sees only this."""

    path: Path
    labels: list[str]
    inputs: Kind
    text_column: str | None
    dimensions: list[str] | None  # the names of the embeddings' columns in training, where they had any
    ids_in_folder: bool  # whether the training images were named by their paths within a folder
    description: str
    calibrator: "Calibrator | None" = None  # None also where it is part of a graph

    @property
    @abstractmethod
    def engine(self) -> str: ...

    @property
    @abstractmethod
    def undecided(self) -> list[str]:
        """The labels that have no threshold."""

    @abstractmethod
    def answer(self, sources: Sequence[Any], request: Request) -> Iterator[Answered]:
        """The results in order, a batch at a time. A request that cannot be met is refused at once."""


def read_each(
    read: Callable[[Any], Input], sources: Sequence[Any], rows: Iterable[int]
) -> tuple[dict[int, Input], list[str]]:
    """The inputs that can be read, by their positions, and a message for each of the others."""
    inputs, failures = {}, []
    for row in rows:
        try:
            inputs[row] = read(sources[row])
        except InputError as error:
            failures.append(str(error))
    return inputs, failures
