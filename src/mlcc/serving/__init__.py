"""Scoring new inputs, with an exported file or a run. Nothing here needs PyTorch."""

import os

# ONNX Runtime reports usage over the network unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
