"""The 8-bit engine: a frozen image encoder in ONNX Runtime, prepared once and checked against torch."""

import hashlib
import json
import platform
import time
from collections.abc import Callable
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from mlcc.console import note
from mlcc.errors import InputError, first_line, is_out_of_memory
from mlcc.files import atomic_path, cache_root, write_text
from mlcc.nn.encoders import AnyFeatures, Encoder, features_of
from mlcc.nn.encoders.images import ImageReader
from mlcc.nn.encoders.spec import BackboneSpec
from mlcc.training.tracing import traced

_VERSION = 1  # raise it when the arithmetic changes, so that older files and features are not served
_MIN_COSINE = 0.97
_MIN_LINEAR_WEIGHTS = 50_000_000


class EngineError(InputError):
    """The engine that was asked for cannot run."""


class Int8Encoder(ImageReader):
    """Scores one image at a time, so that its features do not depend on its neighbours in a batch."""

    def __init__(self, spec: BackboneSpec, key: str, model: bytes) -> None:
        from mlcc.serving.session import Session

        super().__init__(spec)
        self._session = Session(model, torch.get_num_threads())
        self._key = key
        self._set_shapes(self._session.output_shapes)

    def fingerprint(self) -> str:
        return self._key

    def graph(self) -> bytes:
        """The ONNX model that it runs, which takes one image."""
        return _model_path(self._key).read_bytes()

    def forward(self, pixels: Tensor) -> AnyFeatures:
        images = self._resized(pixels).float().cpu().contiguous().numpy()
        outputs = list(self._session.run_each({"pixels": image[None]} for image in images))
        return features_of(
            *(torch.from_numpy(np.concatenate(part)).to(pixels.device) for part in zip(*outputs, strict=True))
        )


def benefits_from_int8(encoder: Encoder) -> bool:
    """Whether the encoder is large, and made mostly of linear layers.

    Only those are sped up, and a small backbone would not earn back the time to prepare it.
    """
    linear = sum(module.weight.numel() for module in encoder.modules() if isinstance(module, nn.Linear))
    return linear >= max(_MIN_LINEAR_WEIGHTS, 0.8 * sum(weight.numel() for weight in encoder.parameters()))


def open_int8(
    spec: BackboneSpec, fingerprint: str, exact: Callable[[], Encoder], *, required: bool
) -> Int8Encoder | None:
    """Open the int8 form of a backbone, and prepare it first if it is not in the cache.

    If it fails or is slower than torch, return None with a note, unless it is `required`. `exact` returns the
    encoder in torch, and is called only the first time on each kind of processor.
    """
    try:
        encoder, speed = _load_and_check(spec, f"{fingerprint}-int8-{_VERSION}", exact)
    except _UnusableEngineError as cause:
        if required:
            raise EngineError(f"The int8 engine cannot be used: {cause}. Use --engine torch.") from cause
        note(f"torch runs in place of the int8 engine: {cause}.")
        return None
    if speed < 1 and not required:
        note(f"torch runs in place of the int8 engine, which has {speed:.2f} of its speed here.")
        return None
    return encoder


class _UnusableEngineError(Exception):
    """The int8 engine cannot run here. The message gives the cause."""


def _load_and_check(spec: BackboneSpec, key: str, exact: Callable[[], Encoder]) -> tuple[Int8Encoder, float]:
    """Return the int8 encoder, and its speed as a multiple of torch's."""
    if missing := [name for name in ("onnxruntime", "onnx", "onnxscript") if not find_spec(name)]:
        raise _UnusableEngineError(f"{', '.join(missing)} cannot be imported")
    file = _model_path(key)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            model, record = _read_stored(file) or _quantise_and_store(file, exact(), spec.image_size)
            encoder = Int8Encoder(spec, key, model)
            processor = _processor_key()
            if processor not in record["checks"]:
                record["checks"][processor] = _compare_with_torch(encoder, exact())
                write_text(file.with_suffix(".json"), json.dumps(record, indent=1) + "\n")
    except Exception as error:  # the exporter and the runtime raise many unrelated types
        if isinstance(error, InputError) or is_out_of_memory(error):
            raise
        raise _UnusableEngineError(f"preparing it failed ({first_line(error)})") from error
    check = record["checks"][processor]
    if not check["cosine"] >= _MIN_COSINE:
        raise _UnusableEngineError(
            f"its features differ from torch's, with a cosine of {check['cosine']:.3f}"
        )
    return encoder, check["speed"]


def _model_path(key: str) -> Path:
    return cache_root() / "engines" / f"{key}.onnx"


def _read_stored(file: Path) -> tuple[bytes, dict[str, Any]] | None:
    """Return the cached ONNX model and its record of checks, or None if it is missing or damaged."""
    try:
        model, record = file.read_bytes(), json.loads(file.with_suffix(".json").read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return (model, record) if record.get("sha256") == hashlib.sha256(model).hexdigest() else None


def _quantise_and_store(file: Path, exact: Encoder, size: int) -> tuple[bytes, dict[str, Any]]:
    note("Preparing the int8 engine for this backbone. That is done once.")
    model = traced(exact, {"pixels": torch.zeros(1, 3, size, size)}, int8=True).SerializeToString()
    with atomic_path(file, durable=False) as partial:
        partial.write_bytes(model)
    return model, {"sha256": hashlib.sha256(model).hexdigest(), "checks": {}}


def _processor_key() -> str:
    """Describe what decides the kernels in use, since machines of several kinds may share one cache."""
    kind = [platform.system(), platform.machine(), torch.backends.cpu.get_cpu_capability()]
    return " ".join([*kind, "onnxruntime", version("onnxruntime")])


@torch.inference_mode()
def _compare_with_torch(fast: Int8Encoder, exact: Encoder) -> dict[str, float]:
    """Run both encoders on scikit-learn's two photos and their mirror images.

    Return the mean cosine of the output that agrees least, and the speed-up.
    """
    from sklearn.datasets import load_sample_images

    photos = exact.batch([exact.read(Image.fromarray(photo)) for photo in load_sample_images().images])
    pixels = torch.cat([photos, photos.flip(-1)])
    outputs, seconds = [], []
    for encoder in (fast, exact.eval()):
        encoder(pixels[:1])  # the first call sets up memory and kernels
        start = time.perf_counter()
        outputs.append(encoder(pixels))
        seconds.append(time.perf_counter() - start)
    cosines = [F.cosine_similarity(one, other, dim=-1).mean() for one, other in zip(*outputs, strict=True)]
    return {"cosine": float(torch.stack(cosines).min()), "speed": seconds[1] / seconds[0]}
