"""`mlcc demo`: the ordinary commands, on data that it composes itself."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import mlcc.training  # noqa: F401  (without the extra, this stops the demo before it writes)
from mlcc.benchmark.datasets.digits import compose
from mlcc.console import note, printable
from mlcc.files import check_output_folder, write_text
from mlcc.flags import mlcc_command

_SETTINGS = """\
preset = "finetune"
backbone = "tiny"
augment = false  # a flipped digit is no digit
learning_rate = 0.01
dropout = 0.1
epochs = 8
"""


def run_demo(out: Path, commands: Callable[..., Any]) -> None:
    config = out / "demo.toml"
    check_output_folder(out, "demo", lambda: config.is_file() and config.read_bytes() == _SETTINGS.encode())
    write_text(config, _SETTINGS)
    note(
        "Composing 32 × 32 images of up to four handwritten digits. The data is made up: 'two' tends to come "
        "with 'one' and 'six' with 'five', 3 and 8 and 4 and 9 are blended to look alike, and 'zero' is rare."
    )
    train, test = compose(out / "data", 2400, 800)
    run, scores, report = out / "run", out / "scores.csv", out / "report.html"
    for command in (
        ["train", train, "--out", run, "--config", config, "--method", "dclr", "--overwrite"],
        ["predict", run, test, "--out", scores],
        ["evaluate", scores, test, "--report", report, "--images", test.parent],
    ):
        arguments = [str(argument) for argument in command]
        note(f"\n$ {mlcc_command(*arguments)}")
        if status := commands(arguments, standalone_mode=False):
            raise SystemExit(status)
    print(
        printable(
            "\nThese figures are for composed data. They show how mlcc works, and compare no methods."
            f"\nHow training went:    {run / 'report.html'}"
            f"\nOn the test images:   {report}"
            "\nTry your own images:  mlcc train labels.csv --out runs/mine"
            "\nOr your own scores:   mlcc evaluate scores.csv labels.csv --report report.html"
        )
    )
