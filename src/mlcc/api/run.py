"""`mlcc.load`, and the `Run` that it gives. Training is imported only for a run's folder."""

import hashlib
import json
import threading
from copy import copy
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mlcc.data.matching import select_labels
from mlcc.data.objects import as_labels
from mlcc.errors import InputError
from mlcc.files import file_digest
from mlcc.serving.exported import ExportedModel, is_exported
from mlcc.serving.inputs import from_objects
from mlcc.serving.scorer import NOUNS, Request, Scorer

if TYPE_CHECKING:
    from mlcc.posthoc import Calibrator

_MODELS_KEPT = 4  # in each process, for the runs that arrive as pickles
_OPENING = threading.Lock()  # without it, each thread of a worker would open the model


class Run:
    """A trained model with its calibrator, as `mlcc.train` and `mlcc.load` return it.

    It is a run's folder, which needs the `train` extra, or an ONNX file from `mlcc export`, which needs only
    the `serve` extra and no PyTorch. Several threads may call `predict` at once.

    A pickle holds the absolute path, the device, the engine and the calibrator, and no weights. Each
    process that predicts with it opens the path once, and refuses it if it holds another model by then.

    Parameters
    ----------
    path : str or Path
        The folder of a finished run, or an exported file.
    device : str, optional
        Where it computes, such as "cpu" or "cuda:1". By default a GPU, if there is one. An exported file
        runs on the CPU.
    engine : str, optional
        What runs the backbone: "torch", in float32, or "int8". By default the one that it was trained with.
        An exported file has the one that it was exported with.

    Attributes
    ----------
    path : Path
        The run's folder, or the exported file.
    labels : list of str, of length n_labels
        The names of the columns that `predict` returns.
    calibrator : Calibrator or None
        What turns the model's raw probabilities into calibrated ones, and holds the thresholds. A run that
        was trained with no labels has none at first. For an exported file it is None, as the graph holds it.

    Examples
    --------
    >>> import mlcc
    >>> run = mlcc.load("runs/mine")  # doctest: +SKIP
    >>> by_label = dict(zip(run.labels, run.predict("photo.jpg")[0]))  # doctest: +SKIP
    """

    def __init__(self, path: str | Path, *, device: str | None = None, engine: str | None = None) -> None:
        self._predictor = _open(Path(path), device, engine)
        self.path, self.labels = self._predictor.path, self._predictor.labels
        self.calibrator: Calibrator | None = self._predictor.calibrator
        self._made = self._predictor.description
        self._folder, self._device, self._fingerprint = self.path.absolute(), device, _fingerprint(self.path)
        self._engine = engine

    def __repr__(self) -> str:
        return f"<mlcc run {str(self.path)!r}: {self._made}, {len(self.labels)} labels>"

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_predictor"}
        return state | {"path": self._folder}

    @property
    def engine(self) -> str:
        """What runs the backbone in this process: "torch" or "int8"."""
        return self._predictor.engine

    @property
    def inputs(self) -> str:
        """What it scores: "images", "texts" or "embeddings"."""
        return self._predictor.inputs

    @cached_property
    def _predictor(self) -> Scorer:
        """The model of an unpickled run.

        It is opened only when needed, since a scheduler unpickles tasks that it never runs.
        """
        with _OPENING:
            return _opened(self._folder, self._device, self._engine, self._fingerprint)

    def predict(
        self,
        images: Any,
        *,
        raw: bool = False,
        decisions: bool = False,
        known: Any = None,
        return_ids: bool = False,
        return_decisions: bool = False,
    ) -> Any:
        """Score images, texts or embeddings: the kind that the run was trained on.

        Parameters
        ----------
        images : one input, or a sequence of them
            An image is a path, a folder of images, a file's bytes, a Pillow image, or an array of height ×
            width (× 3, in RGB) that holds uint8 or floats from 0 to 1. A single path may also be a table or
            annotations that list the images. Texts are strings, a data frame with the run's text column, or
            a `Path` to a table; a string is never opened as a file. Embeddings are an array of shape
            (n_rows, width), a data frame or a path.
        raw : bool, default=False
            Skip the calibrator. An exported file cannot.
        decisions : bool, default=False
            Give 0 or 1 by the calibrator's thresholds, and NaN for a label that has none, or where a
            goal of both precision and recall leaves the decision to a person.
        known : array-like or data frame of shape (n_rows, n_labels), optional
            For `ctran` only: the labels that are known already, with NaN for the others. They inform the
            others, and come back as given.
        return_ids : bool, default=False
            Return `(ids, values)`. An id is a file's path or its name in the table, or else the row's number.
            A run that was trained on a folder of images names a folder's files by their paths within it.
        return_decisions : bool, default=False
            Return `(probabilities, decisions)` from one pass of the model. Any ids come before them.

        Returns
        -------
        ndarray of shape (n_rows, n_labels)
            Probabilities or decisions, with the rows in the order of `images` and the columns in that of
            `labels`.

        Raises
        ------
        InputError
            If an input cannot be read.

        Examples
        --------
        >>> probabilities = run.predict(["a.jpg", "b.jpg"])  # doctest: +SKIP
        >>> ids, probabilities = run.predict("photos/", return_ids=True)  # doctest: +SKIP
        >>> present = run.predict("photos/", decisions=True) == 1  # doctest: +SKIP
        """
        model = copy(self._predictor)  # runs may share a model, and each has its own calibrator
        model.calibrator = self.calibrator
        ids, sources, _ = from_objects(model, images)
        if known is not None:
            known = select_labels(as_labels(known), self.labels).values
            if len(known) != len(sources):
                raise InputError(
                    f"There are {len(sources):,} {NOUNS[model.inputs]}s, but known has {len(known):,} rows."
                )
        request = Request(raw, decisions or return_decisions, known)
        probabilities, decided = np.empty((2, len(sources), len(self.labels)))
        for answered in model.answer(sources, request):
            if answered.failures:
                raise InputError(answered.failures[0])
            probabilities[answered.rows] = answered.probabilities
            if answered.decisions is not None:
                decided[answered.rows] = answered.decisions
        if return_decisions:
            return (ids, probabilities, decided) if return_ids else (probabilities, decided)
        values = decided if decisions else probabilities
        return (ids, values) if return_ids else values


def _open(path: Path, device: str | None, engine: str | None) -> Scorer:
    if is_exported(path):
        return ExportedModel(path, device=device, engine=engine)
    from mlcc.training.predictor import Predictor

    return Predictor(path, device=device, engine=engine)


@lru_cache(maxsize=_MODELS_KEPT)
def _opened(path: Path, device: str | None, engine: str | None, fingerprint: str) -> Scorer:
    if not path.exists():
        raise InputError(
            f"{path} does not exist here. A pickled run holds no weights, so every machine needs the run's "
            "folder or file at that path."
        )
    model = _open(path, device, engine)
    if _fingerprint(path) != fingerprint:
        raise InputError(f"{path} holds another model than when this run was loaded. Load it again.")
    return model


def _fingerprint(path: Path) -> str:
    """Hash an exported file, or a run's config, which holds the checksum of the weights."""
    if is_exported(path):
        return file_digest(path)
    from mlcc.training.folder import RunFolder

    config = RunFolder(path).current.read_config()
    return hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()


def load(path: str | Path, *, device: str | None = None, engine: str | None = None) -> "Run | Calibrator":
    """Open a trained run, an exported ONNX file, or a saved calibrator.

    Nothing is downloaded, and nothing in the files is executed. Only a run's folder needs PyTorch.

    Parameters
    ----------
    path : str or Path
        A run's folder, a file from `mlcc export`, or a calibrator's JSON file.
    device : str, optional
        Where a run computes, such as "cpu" or "cuda:1". By default a GPU, if there is one.
    engine : str, optional
        What runs the backbone: "torch", in float32, or "int8". By default the one that it was trained with.

    Returns
    -------
    Run or Calibrator
        A `Run` for a folder or an ONNX file, and a fitted `Calibrator` for any other file.

    Raises
    ------
    InputError
        If the path holds none of these, or if the run is unfinished, damaged or from a newer mlcc.

    Examples
    --------
    >>> import mlcc
    >>> run = mlcc.load("runs/mine", device="cpu")  # doctest: +SKIP
    >>> probabilities = mlcc.load("model.onnx").predict("photo.jpg")  # doctest: +SKIP
    >>> calibrator = mlcc.load("runs/mine/calibrator.json")  # doctest: +SKIP
    """
    if Path(path).is_dir() or is_exported(path):
        return Run(path, device=device, engine=engine)
    if not Path(path).exists():
        raise InputError(f"{path} does not exist. Give a run's folder or a calibrator's JSON file.")
    from mlcc.posthoc import Calibrator

    return Calibrator.load(path)
