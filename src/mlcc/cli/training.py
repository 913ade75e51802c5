"""The commands that need PyTorch."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option, Typer

from mlcc.cli import goals
from mlcc.cli.options import Device, Embeddings, Engine, Group, Images, Text, flags_for_reading, reads, writes
from mlcc.console import note, printable
from mlcc.errors import InputError, listed
from mlcc.flags import mlcc_command

if TYPE_CHECKING:
    from mlcc.data import Table
    from mlcc.data.options import ReadOptions
    from mlcc.serving.scorer import Scorer

app = Typer()

Data = Annotated[Path, Argument(metavar="DATA", help="A table or annotations that give each row's labels.")]
RunPath = Annotated[Path, Argument(metavar="RUN", help="The folder of a finished run.")]


@app.command()
@reads(truth=True)
@goals.takes_goal
def train(
    context: Context,
    data: Annotated[
        Path,
        Argument(
            metavar="DATA",
            help="A table or annotations with each row's labels. With --names, a folder of images or a file "
            "of texts will do.",
        ),
    ],
    out: Annotated[Path, Option(metavar="RUN", help="The folder to write.")],
    images: Images = None,
    text: Text = None,
    embeddings: Embeddings = None,
    val: Annotated[Path | None, Option(metavar="DATA", help="Held-out rows. Default: 15% of DATA.")] = None,
    val_embeddings: Annotated[
        Path | None, Option(metavar="FILE", help="The vectors of --val, unless --embeddings has their ids.")
    ] = None,
    val_split: Annotated[
        str | None, Option(metavar="NAME", help="The part of --val, or else of DATA, to hold out.")
    ] = None,
    group: Group = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="attention (default), ssgrl, mlgcn, ctran or linear.")
    ] = None,
    method: Annotated[
        str | None,
        Option(metavar="NAME", help="nll (default for attention and ssgrl), dclr, ls or another loss."),
    ] = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="A timm or Hugging Face model, or a folder that holds one.")
    ] = None,
    preset: Annotated[
        str | None,
        Option(metavar="NAME", help="frozen (default); accurate, on larger images; finetune; or paper."),
    ] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="Default: suited to the number of rows.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Default: 0.")] = None,
    teacher: Annotated[Path | None, Option(metavar="RUN", help="Learn from this run's soft targets.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="Further settings.")] = None,
    out_of_fold: Annotated[
        bool | None,
        Option(
            help="Score every row by five-fold cross-validation, then train on all. Default: where too few "
            "rows would be held out, unless the goal is a guarantee.",
            show_default=False,
        ),
    ] = None,
    skip_bad_images: Annotated[
        bool, Option("--skip-bad-images", help="Leave out images that are missing or unreadable.")
    ] = False,
    resume: Annotated[bool, Option("--resume", help="Finish an interrupted run.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the run in --out, once the new one is finished.")
    ] = False,
    device: Device = None,
    engine: Engine = None,
    *,
    goal: dict[str, Any],
    reading: "ReadOptions",
) -> None:
    """Train a calibrated model on labelled images, texts or embeddings, or from the labels' names alone."""
    try:
        from mlcc.training.from_files import train_from_files

        finished = train_from_files(
            data,
            out,
            reading,
            images=images,
            text=text,
            embeddings=embeddings,
            val=val,
            val_embeddings=val_embeddings,
            val_split=val_split,
            group=group,
            teacher=teacher,
            config=config,
            resume=resume,
            overwrite=overwrite,
            device=device,
            model=model,
            method=method,
            backbone=backbone,
            preset=preset,
            epochs=epochs,
            seed=seed,
            engine=engine,
            out_of_fold=out_of_fold,
            skip_bad_images=skip_bad_images or None,
            **goal,
        )
    except KeyboardInterrupt:
        note("Stopped. The same `mlcc train` command with --resume added finishes the run.")
        raise
    if (report := out / "report.html").exists():
        note(f"Report: {report}")
    if finished.has_labels:
        note(f"Next, score new inputs, as in: {mlcc_command('predict', out, *finished.example)}")
        return
    given = {
        "--images": images,
        "--text": text,
        "--preset": preset,
        "--backbone": backbone,
        "--config": config,
    }
    flags = [word for flag, value in given.items() if value is not None for word in (flag, str(value))]
    tag = mlcc_command("tag", data, *flags_for_reading(context), *flags, "--out", f"{out}-tagged")
    note(f"Next, teach and calibrate it with a few answers: {tag}")


def _file_or_text(argument: str) -> Path | str:
    """A text must stay as it was typed, and a `Path` would tidy its slashes."""
    return Path(argument) if os.path.exists(argument) else argument  # noqa: PTH110 (a long text is no path)


@app.command()
@writes(out="predictions")
@reads(truth=True, groups=False)
def predict(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="The folder of a finished run, or an exported .onnx file.")
    ],
    inputs: Annotated[
        list[str],
        Argument(
            metavar="INPUT...",
            parser=_file_or_text,
            help="Images, folders, tables, annotations, files of texts or vectors, or texts in quotes.",
        ),
    ],
    out: Annotated[Path | None, Option(metavar="TABLE", help="Default: print each row's top labels.")] = None,
    images: Images = None,
    text: Text = None,
    embeddings: Embeddings = None,
    raw: Annotated[bool, Option("--raw", help="Skip the calibrator.")] = False,
    decisions: Annotated[
        bool,
        Option("--decisions", help="Give 0 or 1 by the thresholds, and a blank where a person must decide."),
    ] = False,
    known: Annotated[Path | None, Option(metavar="TABLE", help="For ctran: labels known already.")] = None,
    attention: Annotated[
        Path | None, Option(metavar="DIR", help="Draw where each image's top labels were seen.")
    ] = None,
    device: Device = None,
    engine: Engine = None,
    *,
    overwrite: bool,
    reading: "ReadOptions",
) -> None:
    """Score images, texts or embeddings with a trained run, or with an exported file and no PyTorch."""
    from mlcc.data.names import counted
    from mlcc.data.reading import read_labels
    from mlcc.data.table import ROW_NUMBERS
    from mlcc.data.writing import check_table_path, write_tables
    from mlcc.serving.inputs import InputOptions, from_arguments
    from mlcc.serving.prediction import Prediction, known_values
    from mlcc.serving.scorer import Request

    if out:
        check_table_path(out)
    where = InputOptions(images, text, embeddings)
    known_table = None if known is None else read_labels(known, reading)
    with _scorer(model, device, engine) as (scorer, is_main):
        found = from_arguments(scorer, inputs, where, reading)
        given = None if known_table is None else known_values(scorer, found.ids, known_table)
        prediction = Prediction(scorer, found, Request(raw, decisions, given, attention, overwrite))
        if out and is_main:
            write_tables(out, prediction, "predictions")
            note(f"Wrote {counted(len(found.ids) - len(prediction.failures), 'row')} to {out}.")
        else:
            texts = dict(zip(found.ids, found.sources, strict=True)) if scorer.inputs == "texts" else {}
            for table in prediction:
                if is_main:
                    _print_top_labels(table, decisions, texts, has_ids=found.id_column != ROW_NUMBERS)
    if prediction.failures:
        causes = "".join(f"\n  {failure}" for failure in prediction.failures)
        raise InputError(
            f"Could not read {len(prediction.failures):,} of the images; the rest are scored.{causes}"
        )


@contextmanager
def _scorer(path: Path, device: str | None, engine: str | None) -> Iterator[tuple["Scorer", bool]]:
    """The model, and whether this process gives the results. Under torchrun, several share a run's work."""
    from mlcc.serving.exported import ExportedModel, is_exported

    if is_exported(path):
        yield ExportedModel(path, device=device, engine=engine), True
        return
    from mlcc.training.devices import Devices
    from mlcc.training.predictor import Predictor

    devices = Devices.join(device)
    predictor = Predictor(path, device=devices.device, engine=engine)
    predictor.devices = devices
    note(f"Scoring with {predictor.engine} on {devices.device.type}.")
    yield predictor, devices.is_main
    devices.wait()


def _print_top_labels(table: "Table", decisions: bool, texts: dict[str, str], *, has_ids: bool) -> None:
    for key, row in zip(table.ids or [], table.values.tolist(), strict=True):
        if decisions:
            text = _decisions_text(dict(zip(table.labels, row, strict=True)))
        else:
            ranked = sorted(zip(row, table.labels, strict=True), key=lambda pair: -pair[0])
            text = ", ".join(
                f"{label} {p:.2f}" for rank, (p, label) in enumerate(ranked) if rank < 3 or p >= 0.1
            )
        name = key if has_ids else f"row {key}"
        if texts.get(key, key) != key:
            name = f"{key} " * has_ids + f'"{_start_of(texts[key])}"'
        print(printable(f"{name}: {text}"))


def _start_of(text: str) -> str:
    from mlcc.report.names import shortened  # only now, as the package takes long to import

    return shortened(text, 50)


def _decisions_text(decisions: dict[str, float]) -> str:
    """A label that has no threshold, or lies between its two, is undecided. That is not a no."""
    yes = ", ".join(label for label, value in decisions.items() if value == 1)
    undecided = [label for label, value in decisions.items() if math.isnan(value)]
    if not undecided:
        return yes or "(no label)"
    if len(undecided) == len(decisions):
        return "(undecided)"
    return (
        f"{yes} (undecided: {listed(undecided, 3)})"
        if yes
        else f"(undecided: {listed(undecided, 3)}; no to the rest)"
    )


@app.command()
@writes(out="soft targets")
@reads(truth=True, groups=False)
def soften(
    run: RunPath,
    data: Data,
    out: Annotated[Path, Option(metavar="TABLE", help="Where to write the soft targets.")],
    images: Images = None,
    text: Text = None,
    embeddings: Embeddings = None,
    device: Device = None,
    engine: Engine = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Write a DCLR run's soft targets, to train any other model on."""
    from mlcc.data import write_table
    from mlcc.data.writing import check_table_path
    from mlcc.training.devices import Devices
    from mlcc.training.inputs import InputSource
    from mlcc.training.predictor import Predictor

    check_table_path(out)
    devices = Devices.join(device)
    teacher = Predictor(run, device=devices.device, engine=engine)
    teacher.check_teaches()
    rows = teacher.with_own_labels(InputSource(images, text, embeddings).read_for_run(teacher, data, reading))
    targets = teacher.soft_targets(rows, devices)
    if devices.is_main:
        write_table(out, rows.table_of(targets), "soft targets")
    note(f"Wrote soft targets for {len(rows):,} {rows.noun}s to {out}.")


@app.command()
@writes(out="model")
def export(
    run: RunPath,
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    engine: Annotated[
        str,
        Option(metavar="NAME", help="torch, for float32; or int8, for a file about a quarter of the size."),
    ] = "torch",
) -> None:
    """Write a run as one ONNX file: pixels, tokens or vectors in, probabilities and decisions out."""
    from mlcc.training.export import export_onnx

    export_onnx(run, out, engine)
    note(f"Wrote {out} ({out.stat().st_size / 1e6:,.1f} MB). `mlcc predict` runs it without PyTorch.")


@app.command()
def demo(
    context: Context,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write.")] = Path("runs/demo"),
) -> None:
    """Train, predict and evaluate on composed images, with no download."""
    from mlcc.cli.demo import run_demo

    run_demo(out, context.find_root().command)
