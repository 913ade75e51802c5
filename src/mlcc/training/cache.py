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
_TOKENS_PER_IMAGE = 32  # when sizing a batch of texts, this many tokens count as one image


class FeatureCache:
    """The cached features of one encoder. Inputs are identified by the digest of their content."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.folder = cache_root() / "features" / f"{encoder.fingerprint()}-{_VERSION}"

    def missing(self, digests: Iterable[str]) -> list[str]:
        """Return the digests whose entries are absent or damaged."""
        return [digest for digest in digests if not self._is_intact(digest)]

    def bytes_of(self, digests: Iterable[str]) -> int:
        return sum(self._path(digest).stat().st_size for digest in digests)

    def fill(self, sources: dict[str, Any], devices: Devices, workers: int) -> None:
        """Compute the entries that are missing or damaged. `sources` are keyed by their digests."""
        missing = self.missing(sources)
        if damaged := sum(self._path(digest).exists() for digest in missing):
            note(f"{damaged:,} entries of the feature cache were damaged, and are computed again.")

        def load(planned: tuple[Sequence[str], int]) -> Tensor | None:
            batch, batch_size = planned
            if all(map(self._is_intact, batch)):
                return None  # another command got there first
            inputs = [self.encoder.read(sources[digest]) for digest in batch]
            # Pad to the full size: rounding depends on the batch's shape, and a resumed run must get
            # identical features.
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
        """Group the digests into batches of equal input length, each with the size that it is padded to."""
        digests_by_length = defaultdict(list)
        for digest, length in zip(
            sources, self.encoder.lengths(list(sources.values())).tolist(), strict=True
        ):
            digests_by_length[length].append(digest)
        sizes = {
            length: size if self.encoder.num_cells else max(size * _TOKENS_PER_IMAGE // length, 1)
            for length in digests_by_length
        }
        return [
            (batch, sizes[length])
            for length in digests_by_length
            for batch in chunks(digests_by_length[length], sizes[length])
        ]

    def read(self, digests: Sequence[str]) -> AnyFeatures:
        """Return the pooled vectors, the cells and any regions in float16, as they are stored."""
        if self.encoder.num_cells is None:
            return self._read_padded(digests)
        entries = np.empty(
            (len(digests), 1 + self.encoder.num_cells + self.encoder.num_regions, self.encoder.dim),
            np.float16,
        )
        for digest, entry in zip(digests, entries, strict=True):
            with self._path(digest).open("rb", buffering=0) as file:
                if file.readinto(entry.data) != entry.nbytes:
                    raise _damaged_error(file.name)
        vectors, end_of_cells = torch.from_numpy(entries), 1 + self.encoder.num_cells
        pooled, cells = vectors[:, 0], vectors[:, 1:end_of_cells]
        if self.encoder.num_regions:
            return features_of(cells, pooled, vectors[:, end_of_cells:])
        return features_of(cells, pooled)

    def _read_padded(self, digests: Sequence[str]) -> TokenFeatures:
        """Read entries of varying length, and pad them to the longest."""
        stored = []
        for digest in digests:
            if (data := _read_checked(self._path(digest))) is None:
                raise _damaged_error(self._path(digest))
            stored.append(np.frombuffer(data, np.float16).reshape(-1, self.encoder.dim))
        lengths = np.array([len(entry) for entry in stored])
        mask = np.arange(lengths.max()) < lengths[:, None]
        entries = np.zeros((*mask.shape, self.encoder.dim), np.float16)
        entries[mask] = np.concatenate(stored)
        tokens = torch.from_numpy(entries)
        return TokenFeatures(tokens[:, 1:], tokens[:, 0], torch.from_numpy(mask[:, 1:]))

    def _path(self, digest: str) -> Path:
        return self.folder / digest[:2] / f"{digest}.f16"

    def _is_intact(self, digest: str) -> bool:
        data = _read_checked(self._path(digest))
        if data is None:
            return False
        vectors, rest = divmod(len(data), 2 * self.encoder.dim)
        return not rest and self.encoder.num_cells in (None, vectors - 1 - self.encoder.num_regions)


def _damaged_error(path: object) -> OSError:
    return OSError(f"{path} was damaged while in use. Run again to rebuild it.")


def cached_tensor(key: str, compute: Callable[[], Tensor]) -> Tensor:
    """Return a small float32 tensor from the cache, flattened, and compute it only if it is missing."""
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
    """Return the file's content without its checksum, or None if it is missing or damaged."""
    content = memoryview(path.read_bytes() if path.exists() else b"")
    data, checksum = content[:-_CHECKSUM_BYTES], content[-_CHECKSUM_BYTES:]
    return data if data and zlib.crc32(data) == int.from_bytes(checksum) else None
