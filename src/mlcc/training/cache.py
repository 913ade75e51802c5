"""A frozen encoder's features, computed once per input and kept on disk.

An entry is one file, named after the input's content, in a folder named after the weights, the
preprocessing and the engine. So runs, subsets and processes share entries with no index and no lock.
"""

import random
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mlcc.console import note, progress
from mlcc.files import atomic_path, cache_root
from mlcc.nn.encoders import AnyFeatures, Encoder, TokenFeatures, features_of
from mlcc.serving.batches import chunks, prefetched
from mlcc.training.devices import Devices, full_float32

# Raise it when images are decoded or entries are laid out differently, so that older entries are not served.
_VERSION = 2
_CHECKSUM_BYTES = 4
_TOKENS_FOR_AN_IMAGE = 32  # in the size of a batch


class FeatureCache:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.folder = cache_root() / "features" / f"{encoder.fingerprint()}-{_VERSION}"

    def missing(self, digests: Iterable[str]) -> list[str]:
        return [digest for digest in digests if not self._is_sound(digest)]

    def bytes_of(self, digests: Iterable[str]) -> int:
        return sum(self._path(digest).stat().st_size for digest in digests)

    def fill(self, sources: dict[str, Any], devices: Devices, workers: int) -> None:
        """Compute the entries that are missing or damaged. `sources` are keyed by their digests."""
        missing = self.missing(sources)
        if damaged := sum(self._path(digest).exists() for digest in missing):
            note(f"{damaged:,} entries of the feature cache were damaged, and are computed again.")

        def load(planned: tuple[Sequence[str], int]) -> Tensor | None:
            batch, batch_size = planned
            if all(map(self._is_sound, batch)):
                return None  # another command got there first
            inputs = [self.encoder.read(sources[digest]) for digest in batch]
            # Kernels round by the batch's shape, and a resumed run must get the very same features.
            return self.encoder.batch(inputs + inputs[:1] * (batch_size - len(inputs)))

        batches = self._batches({digest: sources[digest] for digest in missing}, devices.inference_batch)
        random.Random().shuffle(batches)  # so that commands that start together do different work
        self.encoder.eval()
        with (
            progress("Extracting features", len(missing)) as advance,
            torch.inference_mode(),
            full_float32(devices.device),
        ):
            for (batch, _), inputs in zip(batches, prefetched(load, batches, workers), strict=True):
                if inputs is not None:
                    cells, pooled, *more = self.encoder(inputs.to(devices.device))
                    regions = more if self.encoder.num_regions else []
                    entries = torch.cat([pooled[:, None], cells, *regions], 1).half().cpu().numpy()
                    for digest, entry in zip(batch, entries, strict=False):
                        _write_checked(self._path(digest), entry.tobytes())
                advance(len(batch))

    def _batches(self, sources: dict[str, Any], size: int) -> list[tuple[Sequence[str], int]]:
        """Digests of inputs of one length, and the size that every batch of that length is filled up to."""
        alike = defaultdict(list)
        for digest, length in zip(
            sources, self.encoder.lengths(list(sources.values())).tolist(), strict=True
        ):
            alike[length].append(digest)
        sizes = {
            length: size if self.encoder.num_cells else max(size * _TOKENS_FOR_AN_IMAGE // length, 1)
            for length in alike
        }
        return [(batch, sizes[length]) for length in alike for batch in chunks(alike[length], sizes[length])]

    def read(self, digests: Sequence[str]) -> AnyFeatures:
        """In float16, as stored: the pooled vector, the cells, and any regions."""
        if self.encoder.num_cells is None:
            return self._read_padded(digests)
        entries = np.empty(
            (len(digests), 1 + self.encoder.num_cells + self.encoder.num_regions, self.encoder.dim),
            np.float16,
        )
        for digest, entry in zip(digests, entries, strict=True):
            with self._path(digest).open("rb", buffering=0) as file:
                if file.readinto(entry.data) != entry.nbytes:
                    raise _damaged(file.name)
        tokens, end = torch.from_numpy(entries), 1 + self.encoder.num_cells
        return features_of(
            tokens[:, 1:end], tokens[:, 0], *[tokens[:, end:]] * bool(self.encoder.num_regions)
        )

    def _read_padded(self, digests: Sequence[str]) -> TokenFeatures:
        stored = []
        for digest in digests:
            if (data := _read_checked(self._path(digest))) is None:
                raise _damaged(self._path(digest))
            stored.append(np.frombuffer(data, np.float16).reshape(-1, self.encoder.dim))
        lengths = np.array([len(entry) for entry in stored])
        mask = np.arange(lengths.max()) < lengths[:, None]
        entries = np.zeros((*mask.shape, self.encoder.dim), np.float16)
        entries[mask] = np.concatenate(stored)
        tokens = torch.from_numpy(entries)
        return TokenFeatures(tokens[:, 1:], tokens[:, 0], torch.from_numpy(mask[:, 1:]))

    def _path(self, digest: str) -> Path:
        return self.folder / digest[:2] / f"{digest}.f16"

    def _is_sound(self, digest: str) -> bool:
        data = _read_checked(self._path(digest))
        if data is None:
            return False
        vectors, rest = divmod(len(data), 2 * self.encoder.dim)
        return not rest and self.encoder.num_cells in (None, vectors - 1 - self.encoder.num_regions)


def _damaged(path: object) -> OSError:
    return OSError(f"{path} was damaged while in use. Run again to rebuild it.")


def remembered(key: str, compute: Callable[[], Tensor]) -> Tensor:
    """A small result in float32, flattened, such as the embeddings of the labels' names."""
    path = cache_root() / "names" / f"{key}.f32"
    if (data := _read_checked(path)) is not None:
        return torch.tensor(np.frombuffer(data, np.float32))
    result = compute().flatten()
    _write_checked(path, result.numpy().tobytes())
    return result


def _write_checked(path: Path, data: bytes) -> None:
    with atomic_path(path, durable=False) as partial:
        partial.write_bytes(data + zlib.crc32(data).to_bytes(_CHECKSUM_BYTES))


def _read_checked(path: Path) -> memoryview | None:
    """None where the file is missing or damaged."""
    content = memoryview(path.read_bytes() if path.exists() else b"")
    data, checksum = content[:-_CHECKSUM_BYTES], content[-_CHECKSUM_BYTES:]
    return data if data and zlib.crc32(data) == int.from_bytes(checksum) else None
