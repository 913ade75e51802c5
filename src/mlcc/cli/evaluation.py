"""`mlcc evaluate` and `mlcc compare`."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from mlcc.cli import answers, options
from mlcc.cli.results import FailIf, show
from mlcc.console import note, silenced
from mlcc.errors import InputError, check_choice

if TYPE_CHECKING:
    from mlcc.data import Table
    from mlcc.data.options import ReadOptions

app = typer.Typer()

_TRUTH = "The true labels: a table, or an annotation file or folder."


@app.command()
@options.writes(report="report", table="table of figures")
@options.reads(truth=True, scores=True)
def evaluate(
    context: typer.Context,
    scores: Annotated[
        Path, Argument(metavar="SCORES", help="A table of scores, or a run to score TRUTH's rows.")
    ],
    truth: Annotated[Path | None, Argument(metavar="TRUTH", help=f"{_TRUTH} Or answered questions.")] = None,
    logits: options.Logits = False,
    bins: Annotated[int, Option(metavar="N", help="The number of bins of ECE, ACE and MCE.")] = 15,
    group: options.Group = None,
    by: options.By = None,
    calibrator: Annotated[
        Path | None, Option(metavar="FILE.json", help="Evaluate this calibrator's output and thresholds.")
    ] = None,
    fail_if: FailIf = None,
    sparse: options.Sparse = False,
    rows: options.Rows = None,
    known_only: options.KnownOnly = False,
    train_labels: options.TrainLabels = None,
    device: options.Device = None,
    text: options.Text = None,
    embeddings: options.Embeddings = None,
    population: options.Population = None,
    bands: options.Bands = None,
    as_json: options.Json = False,
    report: options.Report = None,
    images: options.Thumbnails = None,
    table: Annotated[
        Path | None,
        Option(
            metavar="FILE.csv",
            help="Write the figures of each label and slice, with calibration slope, intercept, O/E and "
            "AUROC and their intervals.",
        ),
    ] = None,
    plots: Annotated[
        str | None,
        Option(
            metavar="DIR",
            help="Save every plot in this folder, with each label's calibration curve and decision curve.",
        ),
    ] = None,
    plot_format: Annotated[str, Option(metavar="FORMAT", help="Of --plots: svg, pdf or png.")] = "svg",
    overwrite: bool = False,
    *,
    reading: "ReadOptions",
) -> None:
    """Say whether scores can be trusted, and for which labels."""
    from mlcc.api import evaluation
    from mlcc.api.gates import gate_failures, parse_gates
    from mlcc.api.options import check_bins, check_fair_sample, check_scale_options
    from mlcc.data.pairs import read_scored
    from mlcc.data.slices import Slicing
    from mlcc.report.commands import Commands
    from mlcc.report.evaluation import Origin
    from mlcc.report.figure_table import write_figures
    from mlcc.report.plot_files import FORMATS
    from mlcc.support import Kind, check_options_supported

    check_bins(bins)
    check_choice("format of plots", plot_format, FORMATS)
    if table is not None and table.suffix.lower() != ".csv":
        raise InputError(f"Cannot write {table}: the name after --table must end in .csv.")
    is_run = (scores / "config.json").is_file()
    options.check_thumbnails(None if is_run else images, report)
    for flag, given in {"--device": device, "--text": text, "--embeddings": embeddings}.items():
        if given is not None and not is_run:
            raise InputError(f"{flag} is for a run, and {scores} is not the folder of one.")
    fitted, hierarchy, texts, caution = None, None, None, ""
    if calibrator is not None:
        from mlcc.posthoc import Calibrator

        fitted = Calibrator.load(calibrator)
        check_scale_options(fitted.calibration_, logits=logits, sparse=sparse)
        logits, sparse, hierarchy = fitted.logits, fitted.sparse, fitted.hierarchy
    files = answers.Files(scores, truth, population, bands, reading)
    if files.are_a_sample and not is_run:
        check_options_supported(Kind.ANSWERS, group=group, rows=rows, train_labels=train_labels, plots=plots)
        gates = parse_gates(fail_if, Kind.ANSWERS)
        calibration = fitted and fitted.calibration_
        estimate = files.estimated(context, logits, sparse, calibration, by, bins=bins, verdicts=True)
        if table is not None:
            write_figures(table, estimate)
        failures = gate_failures(gates, estimate)
        title = f"{(population or scores).name}, from answers"
        show(estimate, failures, as_json=as_json, report=report, title=title, images=images)
        return
    if files.are_a_sample:
        raise InputError(f"Answers go with the scores that they were drawn from, and {scores} is a run.")
    truth = files.true_labels
    gates = parse_gates(fail_if, Kind.of_scores(sparse=sparse))
    training = _training_labels(train_labels, reading)
    how = {"logits": logits, "sparse": sparse, "rows": rows, "group": group, "hierarchy": hierarchy}
    # A calibrator with thresholds for each slice needs each row's slice, whatever --by asks to see.
    asked_slicing = Slicing.parse(by)
    stored_slicing = fitted and fitted.calibration_.slicing
    own_slices = None
    if not is_run:
        read = partial(read_scored, scores, truth, reading.keeping(asked_slicing, stored_slicing), **how)
        scored = read(by=asked_slicing or stored_slicing)
        if asked_slicing and stored_slicing:
            with silenced():
                own_slices = read(by=stored_slicing).slices
    elif asked_slicing and stored_slicing:
        raise InputError(f"{calibrator} has slices of its own, which a run is evaluated by. Leave out --by.")
    elif sparse or rows:
        raise InputError(f"{scores} is a run, which scores every label. Leave out what is for top-k scores.")
    else:
        from mlcc.training.inputs import InputSource
        from mlcc.training.scoring import scored_by_run

        scored, fitted, texts, caution = scored_by_run(
            scores,
            truth,
            InputSource(images, text, embeddings),
            reading,
            fitted,
            device=device,
            group=group,
            by=asked_slicing or stored_slicing,
        )
    check_fair_sample(scored, known_only)
    result = evaluation.evaluate_scored(
        scored,
        bins=bins,
        calibration=fitted and fitted.calibration_,
        training=training,
        own_slices=own_slices,
    )
    failures = gate_failures(gates, result)
    # The next commands read a table of scores, which a run is not.
    flags = options.flags_for_reading(context)
    commands = None if is_run else Commands(scores, truth, flags, calibrator, reading=reading)
    result._origin = Origin(lead=caution, commands=commands, texts=texts)
    if plots is not None:
        written = result.save_plots(plots, format=plot_format, overwrite=overwrite)
        note(f"Wrote {len(written):,} plots in {plots}.")
    if table is not None:
        write_figures(table, result)
        note(f"Wrote {table}.")
    title = f"{scores.name} against {truth.resolve().name}"
    show(result, failures, as_json=as_json, report=report, title=title, images=images)


@app.command()
@options.writes(report="report")
@options.reads(truth=True, scores=True)
def compare(
    context: typer.Context,
    scores: Annotated[
        list[Path], Argument(metavar="SCORES...", help="A table for each model. The first is the baseline.")
    ],
    truths: Annotated[
        list[Path],
        Option(
            "--truth",
            metavar="TRUTH",
            help=f"{_TRUTH} Or the answered questions of mlcc sample: once for each of two models, or only "
            "for the second.",
        ),
    ],
    logits: options.Logits = False,
    group: options.Group = None,
    fail_if: Annotated[
        list[str] | None,
        Option(
            metavar="CONDITION",
            help="Exit 3 if it holds for a model after the first, as in 'worse_labels>0', "
            "'recall[cat]<0.9' or, once both are calibrated, 'calibrated.worse_labels>0'. Repeatable.",
        ),
    ] = None,
    sparse: options.Sparse = False,
    rows: options.Rows = None,
    known_only: options.KnownOnly = False,
    train_labels: options.TrainLabels = None,
    as_json: options.Json = False,
    report: options.Report = None,
    images: options.Thumbnails = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Compare models on the same rows, as given and once each is calibrated."""
    from mlcc.api.comparison import compare_scored
    from mlcc.api.gates import gate_failures, parse_gates
    from mlcc.cli.answer_comparison import compare_on_questions
    from mlcc.data.pairs import read_models
    from mlcc.data.questions import are_questions
    from mlcc.report.commands import Commands
    from mlcc.support import Kind, check_options_supported

    if len(scores) < 2:
        raise InputError("Give two scores files or more to compare. For one, use mlcc evaluate.")
    options.check_thumbnails(images, report)
    truth, paths = truths[0], dict(zip(_model_names(scores), scores, strict=True))
    if are_questions(truth, reading.sheet):
        check_options_supported(Kind.ANSWERS, group=group, rows=rows, train_labels=train_labels)
        compare_on_questions(
            paths,
            truths,
            reading,
            logits=logits,
            sparse=sparse,
            fail_if=fail_if,
            as_json=as_json,
            report=report,
            flags=options.flags_for_reading(context),
        )
        return
    if len(truths) > 1:
        raise InputError(
            "Only tables of questions can be given as --truth twice. Give one file of true labels."
        )
    gates = parse_gates(fail_if, Kind.of_scores(sparse=sparse), comparing=True)
    training = _training_labels(train_labels, reading)
    models = read_models(scores, truth, reading, logits=logits, sparse=sparse, rows=rows, group=group)
    by_name = dict(zip(paths, models, strict=True))
    result = compare_scored(by_name, training=training, known_only=known_only)
    failures = gate_failures(gates, result)
    flags = options.flags_for_reading(context)
    result._commands = {name: Commands(path, truth, flags) for name, path in paths.items()}
    result._titles = {name: path.name if name == path.stem else name for name, path in paths.items()}
    title = f"{len(scores)} models against {truth.resolve().name}"
    show(result, failures, as_json=as_json, report=report, title=title, images=images)


def _training_labels(path: Path | None, reading: "ReadOptions") -> "Table | None":
    from mlcc.data.reading import read_labels

    return None if path is None else read_labels(path, replace(reading, sparse=True, split=None))


def _model_names(paths: list[Path]) -> list[str]:
    """The files' stems, or else their paths; a path given twice is numbered."""
    if len({path.stem for path in paths}) == len(paths):
        return [path.stem for path in paths]
    given = Counter(paths)
    return [f"{path} ({place})" if given[path] > 1 else str(path) for place, path in enumerate(paths, 1)]
