"""A batch's labels, checked without making a GPU wait for the host at every step."""

import torch
from torch import Tensor

from mlcc.errors import InputError

IGNORE_INDEX = -100  # torch's and transformers' mark for an unknown label
_ROUNDING = 0.01  # mixing two labels of 1 in bfloat16 can give 1.008
_CALLS_BETWEEN_SYNCS = 256


class LabelCheck:
    """Checks that labels are valid.

    On a CPU it raises at once. On a GPU it keeps a flag on the device, and reads that only now and then.
    """

    def __init__(self) -> None:
        self._calls = 0
        self._seen_bad: Tensor | None = None  # whether a label was bad since the flag was last read

    def __call__(self, y: Tensor, *, soft: bool = True) -> tuple[Tensor, Tensor]:
        """Return the labels with NaN for unknown and bad ones, and a term to add to the loss.

        That term is NaN if any label is bad, and otherwise 0.
        """
        valid = ((y >= -_ROUNDING) & (y <= 1 + _ROUNDING)) if soft else ((y == 0) | (y == 1))
        bad = (~(valid | y.isnan() | (y == IGNORE_INDEX))).any()
        if _has_values(y):
            self._record(bad, y, soft)
        return torch.where(valid, y.clamp(0, 1), torch.nan), y.new_zeros(()).masked_fill(bad, torch.nan)

    def _record(self, bad: Tensor, y: Tensor, soft: bool) -> None:
        self._calls += 1
        self._seen_bad = bad if self._seen_bad is None else bad | self._seen_bad.to(bad.device)
        is_power_of_two = self._calls.bit_count() == 1  # so that the first batches are checked often
        if is_on_host(y) or is_power_of_two or self._calls % _CALLS_BETWEEN_SYNCS == 0:
            seen_bad, self._seen_bad = self._seen_bad, None
            if seen_bad:
                known = y[~y.isnan() & (y != IGNORE_INDEX)]
                is_invalid = (known - 0.5).abs() > 0.5 + _ROUNDING if soft else (known != 0) & (known != 1)
                invalid = known[is_invalid]
                found = (
                    f"This batch has {invalid[0].item():g}"
                    if len(invalid)
                    else "An earlier batch had another value"
                )
                raise InputError(
                    f"Labels must be {'from 0 to 1' if soft else '0 or 1 for this loss'}, with NaN or "
                    f"{IGNORE_INDEX} for unknown. {found}."
                )


def is_on_host(tensor: Tensor) -> bool:
    return tensor.device.type == "cpu"


def _has_values(tensor: Tensor) -> bool:
    """Whether the host can read the tensor, which it cannot while compiling, under vmap or in a CUDA graph.

    There the NaN is the only sign of a bad label.
    """
    if tensor.is_meta or torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
        return False
    return not (tensor.is_cuda and torch.cuda.is_current_stream_capturing())
