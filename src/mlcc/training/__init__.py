"""Training, run folders and prediction. Needs the `train` extra."""

from mlcc.errors import require_extra

require_extra("train", "torch", "timm", "transformers", "accelerate", "safetensors", "pydantic", "filelock")
