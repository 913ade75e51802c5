"""The files in a folder, without the litter that operating systems leave there."""

import os
from collections.abc import Collection
from pathlib import Path


def files_in(folder: Path, suffixes: Collection[str], *, deep: bool = True) -> list[str]:
    """Sorted paths relative to `folder`, with forward slashes."""
    found: list[str] = []
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        if real in seen:  # a link that leads back
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if deep and not _is_litter(name))
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        found += [
            prefix + name
            for name in files
            if name[name.rfind(".") :].lower() in suffixes and not _is_litter(name)
        ]
    return sorted(found)


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
