"""A graph in ONNX Runtime, on the CPU."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnxruntime

from mlcc.serving.batches import prefetched

Feed = dict[str, np.ndarray]


class Session:
    """An ONNX Runtime session that runs several batches at once.

    The graphs have many small steps, which threads within one batch share badly.
    """

    def __init__(self, model: bytes | Path, threads: int) -> None:
        onnxruntime.disable_telemetry_events()  # builds for Windows ignore the variable
        self.at_once = max(count for count in (1, 2, 4) if count <= threads)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads - self.at_once + 1  # each calling thread computes too
        options.log_severity_level = 3
        # Threads that spin between batches would take the cores from decoding and from the head.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self.output_shapes = [output.shape for output in self._session.get_outputs()]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def run(self, feed: Feed) -> list[np.ndarray]:
        return self._session.run(None, feed)

    def run_each(self, feeds: Iterable[Feed]) -> Iterator[list[np.ndarray]]:
        return prefetched(self.run, feeds, self.at_once)
