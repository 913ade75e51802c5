"""Training, run folders and prediction. Needs the `train` extra."""

import mlcc.serving  # noqa: F401  (switches ONNX Runtime's usage reports off, before torch can load it)
from mlcc.errors import require_extra

require_extra("train", "torch", "timm", "transformers", "accelerate", "safetensors", "pydantic", "filelock")
