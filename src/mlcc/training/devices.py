"""The device, and this process's place among several."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self, TypeVar

import torch

from mlcc.console import warn
from mlcc.errors import InputError, first_line
from mlcc.serving.batches import prefetched

Batch = TypeVar("Batch")
Loaded = TypeVar("Loaded")
Result = TypeVar("Result")

_MAX_LOADER_THREADS = 16


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """None or "auto" gives a GPU that works, or else the CPU. A device that is named must work."""
    if name is None or name == "auto":
        found = torch.accelerator.is_available() and torch.accelerator.current_accelerator()
        device = _gpu_of_this_rank(found) if found else torch.device("cpu")
        if fault := _device_error(device):
            warn(f"the {device} device is left unused, as torch cannot compute on it: {fault}")
            return torch.device("cpu")
        return device
    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N, mps.") from None
    device = _gpu_of_this_rank(device)
    if fault := _device_error(device):
        raise InputError(f"torch cannot compute on the device {str(device)!r}: {fault}\nUse --device cpu.")
    return device


def _gpu_of_this_rank(device: torch.device) -> torch.device:
    """Give each torchrun process its own GPU.

    A plain "cuda" means the first one, where every rank would then take memory.
    """
    if device.type != "cuda" or device.index is not None or int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return device
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % max(torch.cuda.device_count(), 1))


def _device_error(device: torch.device) -> str | None:
    """Try a small computation on the device, and return the error if it fails.

    A GPU is reported as available even where this build of torch has no kernels for it.
    """
    try:
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        return first_line(error)
    return None


@contextmanager
def full_float32(device: torch.device) -> Iterator[None]:
    """Switch TF32 off, in which CUDA keeps only ten bits of each number, and restore the caller's choice."""
    backends = torch.backends
    switches: list[Any]
    off: str | bool
    if hasattr(backends, "fp32_precision"):  # once a caller has used this, reading `allow_tf32` raises
        # These inherit from those before them. One that is already off by inheritance is left unset, so
        # that it still inherits afterwards.
        cudnn: Any = backends.cudnn
        switches = [backends, cudnn, cudnn.conv, cudnn.rnn, backends.cuda.matmul]
        name, off = "fp32_precision", "ieee"
    else:
        switches = [backends.cudnn, backends.cuda.matmul]
        name, off = "allow_tf32", False
    with ExitStack() as restore:
        for switch in switches if device.type == "cuda" else []:
            if (before := getattr(switch, name)) != off:
                restore.callback(setattr, switch, name, before)
                setattr(switch, name, off)
        yield


def random_state(device: torch.device) -> dict[str, torch.Tensor]:
    """The state of torch's random generators, by the type of their device."""
    state = {"cpu": torch.get_rng_state()}
    if device.type != "cpu":
        state[device.type] = torch.get_device_module(device).get_rng_state(device)
    return state


def set_random_state(device: torch.device, state: dict[str, torch.Tensor]) -> None:
    """A run may be resumed on another type of device, whose generator is then left as it is."""
    torch.set_rng_state(state["cpu"])
    if device.type != "cpu" and device.type in state:
        torch.get_device_module(device).set_rng_state(state[device.type], device)


@dataclass(frozen=True)
class Devices:
    """This process's device, its rank, and the number of processes that train together."""

    device: torch.device
    rank: int = 0
    count: int = 1

    @classmethod
    def join(cls, name: str | None = None) -> Self:
        """Join the processes that torchrun or accelerate started, if any. `name` is for `choose_device`."""
        device = choose_device(name)
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls(device)
        if name and name != "auto" and torch.device(name).index is not None:
            raise InputError(f"Several processes cannot share {name}. Use --device {device.type}.")
        from accelerate import PartialState

        # Without cpu=True, CPU processes under torchrun would each think that they are alone.
        joined = PartialState(cpu=device.type == "cpu")
        return cls(
            device if device.type == "cpu" else joined.device, joined.process_index, joined.num_processes
        )

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    @property
    def inference_batch(self) -> int:
        return 8 if self.device.type == "cpu" else 64

    def workers(self, asked: int | None = None) -> int:
        """Return the number of loader threads. On a CPU, more than one would take cores from the model."""
        if asked is not None:
            return asked
        if self.device.type == "cpu":
            return 1
        cores_of_this_rank = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return min(max(cores_of_this_rank, 1), _MAX_LOADER_THREADS)

    def gather(self, items: list[Result]) -> list[Result]:
        """Every rank's items, in the order of the ranks. Also waits for all of them."""
        if self.count == 1:
            return items
        from accelerate.utils import gather_object

        return gather_object(items)

    def wait(self) -> None:
        self.gather([])

    def map_across_ranks(
        self,
        batches: Sequence[Batch],
        load: Callable[[Batch], Loaded],
        compute: Callable[[Loaded], Result],
        workers: int,
    ) -> Iterator[Result]:
        """Divide the batches among the ranks, and yield all their results in order on every rank.

        No batch is padded or repeated.
        """
        results = map(compute, prefetched(load, batches[self.rank :: self.count], workers))
        for _ in range(math.ceil(len(batches) / self.count)):
            yield from self.gather(list(islice(results, 1)))
