"""The processor time of `mlcc.evaluate` beside another version of mlcc, and its peak memory.

python -m benchmarks.evaluation_speed OTHER/src
"""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from benchmarks.metrics import COCO, simulate
from benchmarks.timing import peak_bytes, timed

REPEATS = {(200, 5): 20, (1000, 10): 15, (5823, 20): 8, COCO: 2}
WORKS = {
    "printed": str,
    "intervals": lambda result: result.intervals,
    "JSON": lambda result: result.to_dict(),
}


def serve() -> None:
    """Answer each line of work with its seconds and the peak memory so far, for the mlcc that is imported."""
    import mlcc

    scores_of = cache(simulate)

    def seconds(work: str, rows: str, labels: str) -> float:
        y, scores = scores_of(int(rows), int(labels))
        return timed(lambda: WORKS[work](mlcc.evaluate(y, scores)), cpu=True)[0]

    for line in sys.stdin:
        print(seconds(*line.split()), peak_bytes(), flush=True)


def ask(worker: subprocess.Popen, *work: object) -> tuple[float, ...]:
    print(*work, file=worker.stdin, flush=True)
    return tuple(map(float, worker.stdout.readline().split()))


def compare(*sources: str | Path) -> None:
    """The two take turns, so that a change in the machine's speed meets both alike."""
    command, pipes = (
        [sys.executable, "-m", __spec__.name],
        {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE},
    )
    workers = [
        subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(each)}, text=True, **pipes)
        for each in sources
    ]
    imports = [ask(worker, "JSON", 100, 10)[1] for worker in workers]
    print("| | other | this | ratio |\n|---|---:|---:|---:|")
    for (rows, labels), repeats in REPEATS.items():
        for work in WORKS:
            rounds = [[ask(worker, work, rows, labels) for worker in workers] for _ in range(repeats)]
            other, ours = (1000 * min(each)[0] for each in zip(*rounds, strict=True))
            print(f"| {rows:,} × {labels}, {work} | {other:.1f} ms | {ours:.1f} ms | {ours / other:.2f} |")
    other, ours = (
        (last[1] - first) / (4 * rows * labels) for last, first in zip(rounds[-1], imports, strict=True)
    )
    print(f"| Peak memory ÷ those scores | {other:.1f} | {ours:.1f} | {ours / other:.2f} |")
    for worker in workers:
        worker.communicate()


if __name__ == "__main__":
    compare(sys.argv[1], Path(__file__).parents[1] / "src") if sys.argv[1:] else serve()
