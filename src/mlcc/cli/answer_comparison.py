"""What `mlcc compare` does where the true labels are answered questions."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mlcc.cli.options import score_kind_flags
from mlcc.cli.results import show
from mlcc.errors import InputError
from mlcc.flags import mlcc_command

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
    from mlcc.report.sampling.next_steps import calibrator_beside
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
    new, table = list(scores.values())[-1], questions[-1]
    flags = [*flags, *score_kind_flags(logits=logits)]
    further_round = "--after", table, "--out", table.with_suffix(".csv")
    result._commands = {
        BETTER: mlcc_command("calibrate", new, table, "--out", calibrator_beside(table), *flags),
        WITHIN_NOISE: mlcc_command("sample", new, *further_round, *flags),
    }
    show(result, gate_failures(gates, result), as_json=as_json, report=report)
