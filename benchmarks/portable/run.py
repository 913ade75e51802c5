"""Run the portable grid for some minutes, with no network. The same command then carries on.

Further flags go to `mlcc benchmark`, such as --only model=ssgrl. The exit status is 0 once all is done,
and 3 while work is left.
"""

# This file is the pack's `__main__.py`. It runs before the wheels are installed, so it imports no library.

import argparse
import os
import shutil
import subprocess
import sys
import time
import zipfile
from importlib import metadata
from pathlib import Path

WORK_IS_LEFT = 3
_WEIGHTS = (".safetensors", ".pt")


def unpack(archive: Path, folder: Path) -> None:
    """The listing is written last, so a folder that is incomplete, or from another pack, is made anew."""
    stamp = folder / "listing.txt"
    with zipfile.ZipFile(archive) as pack:
        listing = "".join(f"{entry.CRC:08x} {entry.filename}\n" for entry in pack.infolist())
        if stamp.exists() and stamp.read_text(encoding="utf-8") == listing:
            return
        if folder.exists():
            shutil.rmtree(folder)
        pack.extractall(folder)
    install_missing_wheels(folder)
    stamp.write_text(listing, encoding="utf-8")


def install_missing_wheels(folder: Path) -> None:
    """They go into the unpacked folder, so the machine's own packages stay as they are."""
    names = sorted({wheel.name.partition("-")[0] for wheel in folder.glob("wheels/*.whl")})
    missing = [name for name in names if not any(metadata.distributions(name=name))]
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-warn-conflicts", "--no-index"]
    command += ["--find-links", str(folder / "wheels"), "--target", str(folder), *missing]
    if missing and subprocess.run(command).returncode:
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        sys.exit(
            f"Error: this machine lacks {', '.join(missing)}, and pip could not install the pack's wheels. "
            f"Pack again with --python {version} and this machine's --platform."
        )


def run_for(seconds: float, command: list[str], folder: Path) -> int:
    """A run may be killed at any moment: it goes on from its last checkpoint."""
    try:
        environment = os.environ | {"HF_HUB_OFFLINE": "1"}
        return subprocess.run(command, cwd=folder, env=environment, timeout=seconds).returncode
    except subprocess.TimeoutExpired:
        print("\nTime is up. The same command carries on.", file=sys.stderr)
        return WORK_IS_LEFT


def gather_results(benchmark: Path, archive: Path) -> None:
    """The tables, figures and scores so far, in one file that is small enough to carry back."""
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as results:
        for file in sorted(benchmark.rglob("[!.]*")):
            if file.is_file() and file.suffix not in _WEIGHTS:
                results.write(file, file.relative_to(benchmark))


def main() -> int:
    start = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--out", type=Path, required=True, help="the folder to write, or to carry on in")
    parser.add_argument("--minutes", type=float, default=9, help="when to stop (default: 9)")
    arguments, flags = parser.parse_known_args()
    out = arguments.out.resolve()
    pack, benchmark = out / "portable-pack", out / "benchmark"
    unpack(Path(__file__).parent, pack)
    command = [sys.executable, "-m", "mlcc", "benchmark", "portable.toml", "--out", str(benchmark), *flags]
    status = run_for(start + 60 * arguments.minutes - time.monotonic(), command, pack)
    if benchmark.exists():
        gather_results(benchmark, out / "portable-results.zip")
        print(f"The results so far are in {out / 'portable-results.zip'}.", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
