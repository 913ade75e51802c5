"""A finished run, ready to score new inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from scipy.special import expit

from mlcc import __version__
from mlcc.calibration.applying import checked_scores
from mlcc.console import progress, warn
from mlcc.data import Table
from mlcc.data.matching import select_labels
from mlcc.data.names import folded
from mlcc.errors import InputError, check_choice, is_out_of_memory, listed
from mlcc.flags import mlcc_command
from mlcc.nn.encoders import Encoder, rebuild_encoder
from mlcc.nn.heads import HEADS
from mlcc.nn.losses.stored_link import StoredLink
from mlcc.plugins import NotRegisteredError
from mlcc.posthoc import Calibrator
from mlcc.serving.batches import by_length, chunks
from mlcc.serving.scorer import Answered, Request, Scorer, read_each
from mlcc.training.devices import Devices, choose_device, full_float32
from mlcc.training.engine import EngineError, Int8Encoder, open_int8
from mlcc.training.folder import CHECKSUM_KEY, FORMAT_VERSION, RunFolder
from mlcc.training.labelled import LabelledSet
from mlcc.training.loader import Loader
from mlcc.training.outside import weights_to_load
from mlcc.training.settings import ENGINES, Settings, check_engine_suits
from mlcc.training.task import Task, Wiring, build_task
from mlcc.training.weights import (
    DamagedWeightsError,
    read_weights,
    split_backbone_weights,
    stored_spec,
)


def run_config(
    labels: list[str],
    settings: Settings,
    wiring: Wiring,
    encoder: Encoder,
    inputs: dict[str, Any],
    *,
    calibrated: bool = True,
    text_column: str | None = None,
    dimensions: list[str] | None = None,
    ids_in_folder: bool = False,
) -> dict[str, Any]:
    """Return the content of a run's config.json."""
    libraries = ("torch", "timm", "transformers", "pillow")
    return {
        "format_version": FORMAT_VERSION,
        "labels": labels,
        "text_column": text_column,
        "dimensions": dimensions,
        "ids_in_folder": ids_in_folder,
        "calibrated_in_training": calibrated,
        "settings": settings.model_dump(),
        "architecture": {"wiring": asdict(wiring), "backbone": encoder.architecture()},
        "preprocessing": encoder.preprocessing(),
        "inputs": inputs,
        "versions": {"mlcc": __version__} | {library: version(library) for library in libraries},
    }


def probabilities(logits: np.ndarray) -> np.ndarray:
    return expit(logits.astype(np.float64))


def not_calibrated(run: Path) -> str:
    return (
        f"The scores of {run} are not calibrated: they rank the rows, but 0.9 does not mean nine in ten. "
        "Calibrating takes answers for rows that were drawn at random, which `mlcc tag` asks for."
    )


class Scored(NamedTuple):
    """One batch of `Predictor.score`."""

    rows: list[int]
    logits: np.ndarray
    attention: np.ndarray | None
    failures: list[str]


class Predictor(Scorer):
    """Scores inputs with a run's model, then its loss's link function, and then its calibrator."""

    def __init__(
        self, path: str | Path, *, device: str | torch.device | None = None, engine: str | None = None
    ) -> None:
        check_choice("engine", engine := engine or "auto", ENGINES)
        self.device = choose_device(device)
        self.devices = Devices(self.device)  # under torchrun, the caller replaces this to share the work
        folder = RunFolder(path).current
        config = folder.read_config()
        if not folder.finished:
            raise InputError(f"{path} is unfinished. Run its training command again with --resume.")
        try:
            self.labels = config["labels"]
            self.settings = Settings(**config["settings"])
            self.text_column, self.dimensions = config.get("text_column"), config.get("dimensions")
            self.ids_in_folder = config.get("ids_in_folder", False)
            with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random numbers alone
                self.task = self._load_task(folder, config, engine)
        except (KeyError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
            is_explained = isinstance(error, DamagedWeightsError | EngineError | NotRegisteredError)
            if is_explained or is_out_of_memory(error):
                raise
            if hasattr(self, "settings") and HEADS.is_outside(self.settings.model):
                raise HEADS.changed(path, self.settings.model, " ".join(str(error).split())) from error
            raise InputError(
                f"{path} is damaged: its config and weights do not make a model ({error})."
            ) from error
        check_engine_suits(engine, self.settings.inputs)
        self.path, self.inputs = Path(path), self.settings.inputs
        self.description = f"{self.settings.model} on {self.settings.backbone}, {self.settings.method}"
        calibrated = config["calibrated_in_training"] or folder.calibrator.exists()
        self.calibrator = _load_run_calibrator(folder, self.labels) if calibrated else None
        self.task.to(self.device).eval().requires_grad_(False)

    @property
    def engine(self) -> str:
        return "int8" if isinstance(self.task.model.backbone, Int8Encoder) else "torch"

    @property
    def undecided(self) -> list[str]:
        return [] if self.calibrator is None else list(self.calibrator.no_threshold_)

    def _load_task(self, folder: RunFolder, config: dict[str, Any], engine: str) -> Task:
        """Build the task and load its weights.

        With a prepared int8 engine the backbone is never built in torch, which saves most of the start-up
        time.
        """
        weights, link = weights_to_load(
            read_weights(folder.weights, config), self.settings, folder.destination
        )

        @cache
        def in_torch() -> Task:
            encoder = rebuild_encoder(config["architecture"]["backbone"], config["preprocessing"])
            task = _blank_task(config, self.settings, encoder, link)
            task.load_state_dict(weights)
            return task

        follows_run = engine == "auto" and self.settings.engine == "int8" and self.device.type == "cpu"
        if self.settings.inputs != "images" or (engine != "int8" and not follows_run):
            return in_torch()
        if CHECKSUM_KEY not in config:
            in_torch()  # with no checksum, loading all the weights is the test for damage
        spec = stored_spec(config)
        backbone, rest = split_backbone_weights(weights)
        fast = open_int8(
            spec, spec.fingerprint(backbone), lambda: in_torch().model.backbone, required=not follows_run
        )
        if fast is None:
            return in_torch()
        task = _blank_task(config, self.settings, fast, link)
        task.load_state_dict(rest)
        return task

    def answer(self, sources: Sequence[Any], request: Request) -> Iterator[Answered]:
        self._check(request)
        pictures = None
        if request.attention:
            from mlcc.training.pictures import AttentionPictures

            pictures = AttentionPictures(request.attention, sources, self.labels, overwrite=request.overwrite)

        def answered(scored: Scored) -> Answered:
            values = self._values(scored, request, decisions=False)
            if pictures and scored.attention is not None and self.devices.is_main:
                for picture in zip(scored.rows, values, scored.attention, strict=True):
                    pictures.draw(*picture)
            decisions = self._values(scored, request, decisions=True) if request.decisions else None
            return Answered(scored.rows, values, decisions, scored.failures)

        return map(answered, self.score(sources, request.known, self.devices, attention=bool(pictures)))

    def _check(self, request: Request) -> None:
        head = self.task.model.head
        if request.raw and request.decisions:
            raise InputError("--raw and --decisions exclude each other: the calibrator holds the thresholds.")
        if request.known is not None and not head.takes_known_labels:
            raise InputError(f"Only ctran can use known labels, and {self.path} is {self.settings.model}.")
        if request.attention and self.inputs != "images":
            raise InputError(f"--attention draws on images, and {self.path} was trained on {self.inputs}.")
        if request.attention and not head.has_attention:
            raise InputError(f"{self.path} has no attention to draw, as ssgrl and attention have.")
        if self.calibrator is None and request.decisions:
            raise InputError(f"There are no thresholds to decide by. {not_calibrated(self.path)}")
        if request.decisions and self.calibrator and self.calibrator.calibration_.slicing is not None:
            raise InputError(
                f"The thresholds of {self.path} depend on each row's slice, which the model does not know. "
                "Write the scores with --raw, add the slices' columns, and give that table to `mlcc apply`."
            )
        if self.calibrator is None and not request.raw:
            warn(not_calibrated(self.path))

    def score(
        self,
        sources: Sequence[Any],
        known: np.ndarray | None,
        devices: Devices,
        attention: bool = False,
    ) -> Iterator[Scored]:
        """Yield the logits of the readable inputs, a batch at a time and in order."""
        encoder = self.task.model.backbone
        encoder.check(sources)
        rows_per_read = batch_size = devices.inference_batch
        if not encoder.side:
            # Texts and vectors are small, so many are read at once, and scored in batches of like length.
            rows_per_read, batch_size = 128 * batch_size, 4 * batch_size

        def load(rows: Sequence[int]) -> tuple[dict[int, torch.Tensor], list[str]]:
            return read_each(encoder.read, sources, rows)

        @torch.inference_mode()
        @full_float32(self.device)
        def compute(loaded: tuple[dict[int, torch.Tensor], list[str]]) -> Scored:
            inputs, failures = loaded
            if not inputs:
                return Scored([], np.empty((0, len(self.labels))), None, failures)
            rows, outputs = np.array(list(inputs)), []
            parts = by_length(list(map(len, inputs.values())), batch_size)
            for part in parts:
                known_labels = (
                    None if known is None else torch.from_numpy(known[rows[part]]).float().to(self.device)
                )
                batch = encoder.batch([inputs[row] for row in rows[part]])
                outputs.append(self.task.model(batch.to(self.device), known_labels))
            logits = self.task.loss.link(torch.cat([output.logits for output in outputs])).cpu().numpy()
            maps = outputs[0].attention.cpu().numpy() if attention else None  # images form a single part
            return Scored(list(inputs), logits[np.argsort(np.concatenate(parts))], maps, failures)

        batches = chunks(range(len(sources)), rows_per_read)
        with progress("Scoring", len(sources), quiet=len(batches) < 2) as advance:
            for scored in devices.map_across_ranks(batches, load, compute, devices.workers()):
                yield scored
                advance(len(scored.rows) + len(scored.failures))

    def _values(self, scored: Scored, request: Request, *, decisions: bool) -> np.ndarray:
        """Return a batch's probabilities or decisions. Labels that were known already come back as given."""
        if request.raw or not scored.rows:
            values = probabilities(scored.logits)
        else:
            values = self.calibrated(scored.logits, decisions)
        if request.known is None:
            return values
        return np.where(np.isnan(request.known[scored.rows]), values, request.known[scored.rows])

    def calibrated(self, logits: np.ndarray, decisions: bool = False) -> np.ndarray:
        """Apply the calibrator to the model's logits.

        The user may have fitted it later, on logits or in another column order.
        """
        if self.calibrator is None:
            return probabilities(logits)
        calibration = self.calibrator.calibration_
        table = Table(None, self.labels, logits if calibration.logits else probabilities(logits))
        scores = checked_scores(calibration, table)
        values = calibration.decisions(scores) if decisions else calibration.probabilities(scores)
        return select_labels(Table(None, calibration.labels, values), self.labels).values

    def loader(self, rows: LabelledSet, devices: Devices) -> Loader:
        loader = Loader(self.task.model.backbone, self.settings, devices)
        loader.prepare(rows)
        return loader

    def check_teaches(self) -> None:
        if self.task.dclr is None:
            raise InputError(
                f"{self.path} has no label correlations to teach. A teacher is a run of --model ssgrl or "
                "attention, with --method dclr or no --method, and without a teacher of its own."
            )

    def with_own_labels(self, rows: LabelledSet) -> LabelledSet:
        """The rows with their labels in this run's order."""
        if rows.kind != self.settings.inputs:
            raise InputError(
                f"The teacher {self.path} was trained on {self.settings.inputs}, and not on {rows.kind}."
            )
        if differing := sorted(set(map(folded, self.labels)) ^ set(map(folded, rows.labels))):
            raise InputError(
                f"The teacher {self.path} and {rows.table.source} must have the same labels, "
                f"but only one has {listed(differing)}."
            )
        if rows.dimensions and self.dimensions and rows.dimensions != self.dimensions:
            raise InputError(f"Give the embeddings the columns of the teacher {self.path}, in their order.")
        return rows.with_labels(self.labels)

    def logits(self, rows: LabelledSet, devices: Devices) -> np.ndarray:
        """Return the rows' logits, through the feature cache where the backbone is frozen."""
        return self.loader(rows, devices).apply(lambda batch: self.task.logits(batch.inputs), rows, "Scoring")

    def soft_targets(self, rows: LabelledSet, devices: Devices) -> np.ndarray:
        return self.loader(rows, devices).apply(self.task.soft_targets, rows, "Making soft targets")


def _load_run_calibrator(folder: RunFolder, labels: list[str]) -> Calibrator:
    try:
        calibrator = Calibrator.load(folder.calibrator)
    except NotRegisteredError as error:
        if not folder.held_out_scores.exists():
            raise
        files = folder.held_out_scores, folder.held_out_labels, "--out", folder.calibrator
        raise NotRegisteredError(
            f"{error} Or replace the calibrator and its thresholds, adding any goal to:\n"
            f"  {mlcc_command('calibrate', *files)}"
        ) from error
    if calibrator.sparse:
        raise InputError(f"{folder.calibrator} was fitted on top-k scores, and its run scores every label.")
    if sorted(calibrator.labels_) != sorted(labels):
        raise InputError(f"{folder.calibrator} was fitted on other labels than those of its run's model.")
    return calibrator


def _blank_task(
    config: dict[str, Any], settings: Settings, backbone: Encoder, link: StoredLink | None
) -> Task:
    """A task of the right shapes, for the saved weights to fill. `link` stands in for an outside loss."""
    architecture, count = config["architecture"], len(config["labels"])
    wiring = Wiring(**architecture["wiring"])
    vectors = torch.zeros(count, wiring.label_vector_dim) if wiring.label_vector_dim else None
    if link is not None:
        settings = settings.model_copy(update={"method": "nll", "options": {}})
    task = build_task(settings, wiring, backbone, torch.zeros(1, count), vectors, steps=1)
    return task if link is None else Task(task.model, link)
