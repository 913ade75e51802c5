"""What `mlcc compare` does where the true labels are answered questions."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mlcc.cli import answers
from mlcc.errors import InputError

if TYPE_CHECKING:
    from mlcc.data.options import ReadOptions


def compare_on_questions(
    scores: dict[str, Path],
    questions: list[Path],
    reading: "ReadOptions",
    *,
    logits: bool,
    sparse: bool,
    fail_if: list[str] | None,
    as_json: bool,
    report: Path | None,
    flags: Sequence[str] = (),
) -> None:
    """`flags` are those for reading the scores, which the next command repeats."""
    from mlcc.api.answer_comparison import compare_on_answers, for_each_model
    from mlcc.api.gates import gate_failures, parse_gates
    from mlcc.data.questions import Questions
    from mlcc.data.streams import scores_of_file
    from mlcc.metrics.comparison import BETTER, WITHIN_NOISE
    from mlcc.support import Kind

    gates = parse_gates(fail_if, Kind.ANSWERS, comparing=True)
    for gate in gates:
        if gate.figure not in ("worse_labels", "better_labels"):
            raise InputError(
                f"Cannot test --fail-if {gate.condition!r}: answers compare models by worse_labels and "
                "better_labels. For one model's own figures, use mlcc estimate."
            )
    tables = for_each_model([Questions.read(path, reading) for path in questions], len(scores), sparse)
    opened = {
        name: scores_of_file(path, reading, logits, False, questions=table)
        for (name, path), table in zip(scores.items(), tables, strict=True)
    }
    result = compare_on_answers(opened, tables)
    new, table = str(list(scores.values())[-1]), str(questions[-1])
    steps = {
        BETTER: ["calibrate", new, table, "--out", str(questions[-1].with_suffix(".calibrator.json"))],
        WITHIN_NOISE: ["sample", new, "--after", table, "--out", str(questions[-1].with_suffix(".csv"))],
    }
    result._commands = {
        verdict: shlex.join(["mlcc", *words, *flags, *["--logits"] * logits])
        for verdict, words in steps.items()
    }
    if report is not None:
        result.to_html(report, overwrite=True)  # checked before the work
    answers.finish(result, as_json, report, gate_failures(gates, result))
