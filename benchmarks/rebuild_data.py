"""Rebuild the data that the grids read, from the official downloads. See docs/reference/grid.md.

python benchmarks/rebuild_data.py coco DOWNLOAD --out ../shared/data/coco
python benchmarks/rebuild_data.py ucmerced DOWNLOAD --out ../shared/data/ucmerced
"""

import argparse
import hashlib
import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from mlcc.benchmark.datasets.coco2014 import read_coco2014
from mlcc.console import note, progress, warn
from mlcc.data import Table, write_table
from mlcc.data.folders import files_in
from mlcc.errors import InputError
from mlcc.files import check_output_folder

COCO_ROWS = {"train": 4948, "val": 1220}  # the first annotated images of each split, in order of name
COCO_SIZE = (256, 256)
UCMERCED_TABLE = "LandUse_Multilabeled.txt"
JPEG_QUALITY = 75

# SHA-256 of the tables behind benchmarks/results.
DIGESTS = {
    "train.csv": "f852bf4404a6f15b37cb0f10db6d3db421b9153577745cc679f1b1a3d31ba9c0",
    "val.csv": "77c0a95b699eea14b02cf0810f4ec517ff82b5315b25533587537c37433be7b3",
    UCMERCED_TABLE: "5c4ac04c3aaf6972db8aafbca398d29c06cd1bf83eaea990f2b44fe22d184c67",
}


def coco_samples(download: Path) -> dict[str, tuple[Table, list[Path]]]:
    """For each split, its table and the original of each row's image."""
    samples = {}
    for (split, count), whole in zip(COCO_ROWS.items(), read_coco2014(download), strict=True):
        first = whole.take(np.argsort(whole.ids)[:count])
        originals = [download / key for key in first.ids]
        ids, columns = [f"{split}/{path.name}" for path in originals], np.argsort(first.labels)
        table = Table(ids, sorted(first.labels), first.values[:, columns], id_column="image")
        samples[split] = table, originals
    return samples


def rebuild_coco(download: Path, out: Path) -> None:
    for split, (table, originals) in coco_samples(download).items():
        write_jpegs(originals, [out / key for key in table.ids], COCO_SIZE)
        write_table(out / f"{split}.csv", table)
        compare_with_ours(out / f"{split}.csv")


def rebuild_ucmerced(download: Path, out: Path) -> None:
    images = download / "UCMerced_LandUse/Images"
    names = files_in(images, {".tif"})
    if not (names and (download / UCMERCED_TABLE).is_file()):
        raise InputError(f"Unpack UCMerced_LandUse.zip in {download}, and put {UCMERCED_TABLE} there too.")
    copies = [(out / "images" / name).with_suffix(".jpg") for name in names]
    write_jpegs([images / name for name in names], copies)
    shutil.copyfile(download / UCMERCED_TABLE, out / UCMERCED_TABLE)
    compare_with_ours(out / UCMERCED_TABLE)


def write_jpegs(originals: list[Path], copies: list[Path], size: tuple[int, int] | None = None) -> None:
    with progress("Images", len(originals)) as advance:
        for original, copy in zip(originals, copies, strict=True):
            with Image.open(original) as image:
                resized = image.resize(size or image.size, Image.Resampling.LANCZOS)
            copy.parent.mkdir(parents=True, exist_ok=True)
            resized.save(copy, "JPEG", quality=JPEG_QUALITY)
            advance(1)


def compare_with_ours(table: Path) -> None:
    if hashlib.sha256(table.read_bytes()).hexdigest() == DIGESTS[table.name]:
        note(f"{table} is the very table that the published results used.")
    else:
        warn(f"{table} differs from the table that the published results used.")


def main(arguments: list[str] | None = None) -> None:
    builders = {"coco": rebuild_coco, "ucmerced": rebuild_ucmerced}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", choices=builders)
    parser.add_argument("download", type=Path, help="the folder in which the archives were unpacked")
    parser.add_argument("--out", type=Path, required=True, help="a new or empty folder")
    given = parser.parse_args(arguments)
    try:
        check_output_folder(given.out, "new folder", is_own=lambda: False)
        builders[given.dataset](given.download, given.out)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
