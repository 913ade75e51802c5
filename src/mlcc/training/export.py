"""A run as one ONNX file."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mlcc import __version__
from mlcc.calibration.formula import decision_formula
from mlcc.console import note
from mlcc.errors import InputError, check_choice, require_extra
from mlcc.files import atomic_path
from mlcc.nn.encoders import AnyFeatures, Encoder, features_of
from mlcc.nn.encoders.embeddings import EmbeddingEncoder
from mlcc.nn.encoders.texts import PADDING, TextEncoder
from mlcc.serving.exported import FORMAT_VERSION, SUFFIX
from mlcc.serving.prediction import note_undecided
from mlcc.training.engine import Int8Encoder
from mlcc.training.predictor import Predictor, not_calibrated
from mlcc.training.tracing import prepend_backbone, traced


class Deployed(nn.Module):
    """The model and its calibrator as one torch module, which can be traced.

    The calibrator runs in float64, as its file has it.
    """

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        if predictor.calibrator is None:
            raise InputError(
                f"The file holds a calibrator, and the run has none. {not_calibrated(predictor.path)}"
            )
        self.task = predictor.task
        calibration = predictor.calibrator.calibration_
        self.calibrate = decision_formula(calibration, torch)
        self.to_calibrator = torch.tensor([predictor.labels.index(name) for name in calibration.labels])
        self.to_model = self.to_calibrator.argsort()

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.task.logits(self._model_inputs(*inputs))
        probabilities, yes, no = self.calibrate(logits[:, self.to_calibrator].double())
        decisions = torch.where(yes | no, yes.float(), torch.nan)
        return probabilities.float()[:, self.to_model], decisions[:, self.to_model]

    def _model_inputs(self, *inputs: Tensor) -> Tensor | AnyFeatures:
        if isinstance(self.task.model.backbone, Int8Encoder):  # its prepended graph gives the features
            return features_of(*inputs)
        if isinstance(self.task.model.backbone, TextEncoder):
            ids, mask = inputs
            return torch.where(mask > 0, ids, PADDING)
        return inputs[0]


def _interface(encoder: Encoder) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return examples of the graph's inputs, and metadata that tells a caller how to make them."""
    if isinstance(encoder, EmbeddingEncoder):
        how = "float32, batch × width, as they were given in training; the model standardises them"
        return {"embeddings": torch.rand(2, encoder.width)}, {"width": encoder.width, "embeddings": how}
    if isinstance(encoder, TextEncoder):
        mask = (torch.arange(7) < torch.tensor([[7], [5]])).long()
        return {"input_ids": torch.zeros_like(mask), "attention_mask": mask}, encoder.preprocessing() | {
            "input_ids": "int64, batch × tokens: the metadata's tokenizer on prefix + the stripped text",
            "attention_mask": "int64, batch × tokens: 1 for a token, and 0 for the padding after it",
        }
    size = encoder.preprocessing()["image_size"]
    return {"pixels": torch.rand(2, 3, size, size)}, {
        "image_size": size,
        "decoding": encoder.preprocessing()["decoding"],
        "resize": "the whole upright RGB image to image_size × image_size, with Pillow's bicubic filter",
        "pixels": "float32, batch × 3 × image_size × image_size, from 0 to 1; the model normalises them",
    }


def export_onnx(run: Path, out: Path, engine: str = "torch") -> None:
    check_choice("engine", engine, ("torch", "int8"))
    require_extra("export", "onnx", "onnxscript")
    if out.suffix.lower() != SUFFIX:
        raise InputError(f"--out must end in .onnx, not {out.name!r}.")
    predictor = Predictor(run, device="cpu", engine=engine)
    encoder = predictor.task.model.backbone
    inputs, preprocessing = _interface(encoder)
    if isinstance(encoder, Int8Encoder):
        inputs = encoder(inputs["pixels"])._asdict()
    batch = {0: torch.export.Dim("batch")}
    dynamic_axes = batch | {1: torch.export.Dim.DYNAMIC} if isinstance(encoder, TextEncoder) else batch
    deployed = Deployed(predictor).eval()
    note_undecided(predictor)
    note("Tracing the model, which may take a minute.")
    model = traced(
        deployed,
        inputs,
        output_names=["probabilities", "decisions"],
        dynamic_shapes=((dynamic_axes,) * len(inputs),),
    )
    if isinstance(encoder, Int8Encoder):
        prepend_backbone(model, encoder.graph())
    reading = {
        key: getattr(predictor, key) for key in ("inputs", "text_column", "dimensions", "ids_in_folder")
    }
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "mlcc_version": __version__,
        "engine": engine,
        "labels": json.dumps(predictor.labels, ensure_ascii=False),
        "undecided": json.dumps(predictor.undecided, ensure_ascii=False),
        "reading": json.dumps(reading, ensure_ascii=False),
        "preprocessing": json.dumps(preprocessing, ensure_ascii=False),
    }
    if isinstance(encoder, TextEncoder):
        metadata["tokenizer"] = encoder.padding_tokenizer()
    for key, value in metadata.items():
        model.metadata_props.add(key=key, value=value)
    with atomic_path(out, "model") as partial:
        partial.write_bytes(model.SerializeToString())
