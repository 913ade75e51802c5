"""How long `mlcc.tag` keeps a person waiting, from a new process.

Run: python -m benchmarks.tagging_speed photos | texts

`photos` opens COCO's 4,948 images with an empty cache, so it prepares the engine and reads the names too, and
asks while the features are extracted. `texts` opens GoEmotions' 43,410 comments with the usual cache, which
takes minutes to fill the first time, and asks once all are ready.
"""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path

DATA = Path(__file__).parents[2] / "shared/data"
GRIDS = 20


def measure(kind: str, folder: Path) -> None:
    began = time.perf_counter()
    import pandas as pd

    import mlcc

    if kind == "photos":
        os.environ["MLCC_CACHE"] = str(folder / "cache")
        truth = pd.read_csv(DATA / "coco/train.csv", index_col=0)
        rows, names = truth.index.to_frame(), list(truth.columns)
        tagger = mlcc.tag(rows, folder / "run", names, images=DATA / "coco", wait=False)
    else:
        rows = pd.read_csv(DATA / "goemotions/train.tsv", sep="\t", names=["text", "labels", "id"])
        tagger = mlcc.tag(rows[["id", "text"]], folder / "run", DATA / "goemotions/labels.txt", "text")
    with tagger:
        tagger.ask(tagger.labels[0])
        print(
            f"First question after {time.perf_counter() - began:.1f} s, with {tagger.progress.done:,} ready"
        )
        seconds = []
        for grid in range(GRIDS):
            label = tagger.labels[grid // 5]
            keys = tagger.ask(label)
            start = time.perf_counter()
            tagger.answer_many(label, {key: at % 3 == 0 for at, key in enumerate(keys)})
            tagger.ask(label)
            seconds.append(time.perf_counter() - start)
    print(f"Next grid: median {sorted(seconds)[GRIDS // 2]:.3f} s, most {max(seconds):.3f} s")
    unit = 1 if sys.platform == "darwin" else 1024
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9:.1f} GB")


if __name__ == "__main__":
    if sys.argv[1:] not in (["photos"], ["texts"]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary:
        measure(sys.argv[1], Path(temporary))
