"""The ONNX file that `mlcc export` writes, as a model that scores images, texts or vectors."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mlcc.console import progress
from mlcc.data.embeddings import check_width
from mlcc.data.images.decode import load_image, resized_to_square
from mlcc.data.texts import note_cut_texts
from mlcc.errors import InputError, check_format_version, first_line, is_out_of_memory, require_extra
from mlcc.migrations.exports import migrated_metadata
from mlcc.serving.batches import by_length, chunks, prefetched
from mlcc.serving.scorer import Answered, Request, Scorer, read_each

if TYPE_CHECKING:
    from mlcc.serving.session import Feed

FORMAT_VERSION = 2
SUFFIX = ".onnx"
_TEXTS_READ_AT_ONCE, _TEXTS_IN_BATCH, _VECTORS_IN_BATCH = 1024, 32, 256


def is_exported(path: str | Path) -> bool:
    return Path(path).suffix.lower() == SUFFIX and not Path(path).is_dir()


class ExportedModel(Scorer):
    """The graph holds the calibrator and the thresholds, so this only prepares its inputs."""

    def __init__(self, path: str | Path, *, device: str | None = None, engine: str | None = None) -> None:
        require_extra("serve", "onnxruntime", "tokenizers", "joblib")
        from mlcc.serving.session import Session

        self.path = Path(path)
        if device not in (None, "auto", "cpu"):
            raise InputError(f"{path} runs on the CPU. Leave out --device {device}, or score with the run.")
        if not self.path.is_file():
            raise InputError(f"{path} does not exist. Give a file that `mlcc export` wrote.")
        try:
            self._session = Session(self.path, _threads())
        except Exception as error:  # ONNX Runtime's errors have no common base
            if is_out_of_memory(error):
                raise
            raise InputError(
                f"{path} is damaged or is no ONNX file ({first_line(error)}). Copy it or export it again."
            ) from error
        try:
            self._read_metadata(self._session.metadata)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The metadata of {path} is damaged ({error!r}). Export it again.") from error
        if engine not in (None, "auto", self.engine):
            raise InputError(
                f"{path} was exported with the engine {self.engine}, which is fixed. Leave out --engine "
                f"{engine}, or export the run again with it."
            )

    def _read_metadata(self, stored: dict[str, str]) -> None:
        version = stored.get("format_version", "")
        check_format_version(self.path, int(version) if version.isdecimal() else None, FORMAT_VERSION)
        metadata = migrated_metadata(stored)
        self.labels, self._undecided = json.loads(metadata["labels"]), json.loads(metadata["undecided"])
        if any(shape[1:] != [len(self.labels)] for shape in self._session.output_shapes):
            raise ValueError("the labels do not fit the outputs")
        self._engine = metadata["engine"]
        self.description = f"exported in {'int8' if self._engine == 'int8' else 'float32'}"
        reading, preprocessing = json.loads(metadata["reading"]), json.loads(metadata["preprocessing"])
        self.inputs, self.text_column = reading["inputs"], reading["text_column"]
        self.dimensions, self.ids_in_folder = reading["dimensions"], reading["ids_in_folder"]
        self._reader: _Reader
        if self.inputs == "images":
            self._reader = _ImageReader(preprocessing)
        elif self.inputs == "texts":
            self._reader = _TextReader(preprocessing, metadata["tokenizer"])
        else:
            self._reader = _VectorReader(preprocessing)

    @property
    def engine(self) -> str:
        return self._engine

    @property
    def undecided(self) -> list[str]:
        return self._undecided

    def answer(self, sources: Sequence[Any], request: Request) -> Iterator[Answered]:
        if self.calibrator is not None:
            raise InputError(
                f"The calibrator of {self.path} is fixed. Replace that of the run, and export it again."
            )
        refused = {
            "--raw": request.raw,
            "--known": request.known is not None,
            "--attention": request.attention,
        }
        for flag, is_given in refused.items():
            if is_given:
                raise InputError(
                    f"{self.path} gives only calibrated probabilities and decisions. Leave out {flag}, or "
                    "score with the run that it was exported from."
                )
        self._reader.check(sources)
        return self._answers(sources, request.decisions)

    def _answers(self, sources: Sequence[Any], decisions: bool) -> Iterator[Answered]:
        def compute(loaded: tuple[dict[int, np.ndarray], list[str]]) -> Answered:
            inputs, failures = loaded
            arrays = list(inputs.values())
            outputs = np.empty((2, len(inputs), len(self.labels)))  # probabilities and decisions
            for part in by_length(list(map(len, arrays)), self._reader.batch_size) if arrays else ():
                outputs[:, part] = self._session.run(self._reader.feed([arrays[at] for at in part]))
            return Answered(list(inputs), outputs[0], outputs[1] if decisions else None, failures)

        batches = chunks(range(len(sources)), self._reader.at_once)
        loaded = (read_each(self._reader.read, sources, rows) for rows in batches)
        with progress("Scoring", len(sources), quiet=len(batches) < 2) as advance:
            for answered in prefetched(compute, loaded, self._session.at_once):
                yield answered
                advance(len(answered.rows) + len(answered.failures))


def _threads() -> int:
    """Return as many threads as torch would use.

    They are counted by joblib, which knows a container's limits as `os.cpu_count` does not.
    """
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(int(asked), 1)
    from joblib import cpu_count

    return cpu_count(only_physical_cores=True)


class _Reader:
    """From one kind of source to the inputs of the graph."""

    at_once = 1  # the sources that are read together
    batch_size = 1  # the inputs that pass through the graph together

    def check(self, sources: Sequence[Any]) -> None:
        """Before the long work, refuse inputs of the wrong shape, and note what `read` will leave out."""

    def read(self, source: Any) -> np.ndarray:
        raise NotImplementedError

    def feed(self, inputs: list[np.ndarray]) -> "Feed":
        raise NotImplementedError


class _ImageReader(_Reader):
    def __init__(self, preprocessing: dict[str, Any]) -> None:
        self.size, self.decoding = preprocessing["image_size"], preprocessing["decoding"]

    def read(self, source: Any) -> np.ndarray:
        return resized_to_square(load_image(source, decoding=self.decoding), self.size)

    def feed(self, inputs: list[np.ndarray]) -> "Feed":
        return {"pixels": np.stack(inputs).transpose(0, 3, 1, 2) / np.float32(255)}


class _TextReader(_Reader):
    at_once, batch_size = _TEXTS_READ_AT_ONCE, _TEXTS_IN_BATCH

    def __init__(self, preprocessing: dict[str, Any], tokenizer: str) -> None:
        from tokenizers import Tokenizer

        self.prefix, self.tokenizer = preprocessing["prefix"], Tokenizer.from_str(tokenizer)
        self.pad_id = json.loads(tokenizer)["padding"]["pad_id"]
        self.tokenizer.no_padding()

    def check(self, sources: Sequence[str]) -> None:
        note_cut_texts(self.tokenizer, self.prefix, sources)

    def read(self, source: str) -> np.ndarray:
        # With no special tokens, as in GPT-2, the empty text would have no token.
        return np.array(self.tokenizer.encode(self.prefix + source).ids or [self.pad_id], np.int64)

    def feed(self, inputs: list[np.ndarray]) -> "Feed":
        lengths = np.array([len(tokens) for tokens in inputs])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self.pad_id, np.int64)
        ids[mask] = np.concatenate(inputs)
        return {"input_ids": ids, "attention_mask": mask.astype(np.int64)}


class _VectorReader(_Reader):
    at_once = batch_size = _VECTORS_IN_BATCH

    def __init__(self, preprocessing: dict[str, Any]) -> None:
        self.width = preprocessing["width"]

    def check(self, sources: Sequence[np.ndarray]) -> None:
        check_width(sources, self.width)

    def read(self, source: np.ndarray) -> np.ndarray:
        return source

    def feed(self, inputs: list[np.ndarray]) -> "Feed":
        return {"embeddings": np.stack(inputs)}
