"""What a sample will be able to show, said before anyone answers it."""

from statistics import median

from mlcc.calibration.thresholds.rules import as_percent
from mlcc.console import is_verbose
from mlcc.data.names import counted
from mlcc.errors import listed
from mlcc.report import terminal
from mlcc.report.names import named
from mlcc.report.numbers import percent
from mlcc.sampling.bounds import wrong_answers_allowed
from mlcc.sampling.drawing import Drawn

_ROWS_IN_BRIEF = 12
_QUESTIONS_A_MINUTE = 30

Columns = dict[str, list[str]]


def plan_text(drawn: Drawn, *, counts: bool) -> tuple[str, str]:
    """The sentences, and the table. `counts` says that a sample for a precision was drawn for counts too."""
    if not drawn.draws:
        return "There is nothing more to ask: the earlier rounds have every entry.", ""
    to_answer = drawn.open_questions()
    paragraphs, columns = _summary(drawn, sum(to_answer)), {"Label": [each.label for each in drawn.draws]}
    if drawn.start.population.slices:
        columns["Slice"] = [each.slice for each in drawn.draws]
    columns["To answer"] = [f"{count:,}" for count in to_answer]
    wants_precision = drawn.goal.name == "precision"
    if counts or not wants_precision:
        _add_counts(drawn, paragraphs, columns)
    if wants_precision:
        _add_precision(drawn, paragraphs, columns)
        if not counts:
            paragraphs.append("The lower scores go unchecked. To count each label too, add --counts.")
    paragraphs += _about_flags_not_taken_over(drawn)
    if drawn.start.population.sparse:
        paragraphs.append("Only listed pairs are asked about, so the figures will be about those.")

    rows = list(zip(*columns.values(), strict=True))
    shown = rows if is_verbose() else rows[:_ROWS_IN_BRIEF]
    table = terminal.table([list(columns), *shown])
    if len(shown) < len(rows):
        table += f"\n… and {len(rows) - len(shown):,} more."
    return terminal.paragraphs(paragraphs), table


def _summary(drawn: Drawn, to_answer: int) -> list[str]:
    start, total = drawn.start, sum(len(each.ids) for each in drawn.draws)
    labels = counted(len({each.label for each in drawn.draws}), "label")
    slices = f" in {counted(len(start.population.slices), 'slice')}" if start.population.slices else ""
    sentences = [
        f"Round {start.round}: {counted(total, 'question')} for {labels}{slices}, from "
        f"{counted(start.population.rows, 'row')}."
    ]
    if to_answer < total:
        sentences.append(f"Answered already: {total - to_answer:,} ({percent(1 - to_answer / total)}).")
    if to_answer:
        minutes = counted(max(1, round(to_answer / _QUESTIONS_A_MINUTE)), "minute")
        sentences.append(
            f"At two seconds each, {'the rest' if to_answer < total else 'they'} take {minutes}."
        )
    paragraphs = [" ".join(sentences)]
    if start.left_out:
        groups = f", or from the same {group!r}" if (group := drawn.questions.group) else ""
        paragraphs.append(
            f"Left out: {counted(start.left_out, 'row')}, since the model has learned from them{groups}. "
            "The figures will be about the others."
        )
    return paragraphs


def _about_flags_not_taken_over(drawn: Drawn) -> list[str]:
    """A table does not record its goal, and another model's scores need not have its slices."""
    if (earlier := drawn.start.other_models_questions) is None:
        return []
    advice = [] if drawn.goal.name == "precision" else ["To promise a precision, add --precision."]
    if earlier.slicing is not None and not drawn.start.population.slices:
        advice.append(f"For the same slices, add --by with {listed(earlier.slicing.arguments())}.")
    return [" ".join(["The flags of the earlier sample do not carry over.", *advice])] if advice else []


def _add_counts(drawn: Drawn, paragraphs: list[str], columns: Columns) -> None:
    margins = drawn.margins()
    basis = "the scores are" if drawn.start.round == 1 else "the answers so far are"
    paragraphs.append(
        f"If {basis} about right, a typical count will be known to within {percent(median(margins))}."
    )
    columns["Count within"] = [f"±{percent(margin)}" for margin in margins]


def _add_precision(drawn: Drawn, paragraphs: list[str], columns: Columns) -> None:
    target, tops = drawn.goal.target, [each.strata[-1] for each in drawn.draws]
    allowed = [
        wrong_answers_allowed(top.size, target, drawn.risk, in_round=len(each.ids))
        for top, each in zip(tops, drawn.draws, strict=True)
    ]
    paragraphs.append(
        f"A precision of {as_percent(target)} can be promised for a label's top rows if they get no more "
        "noes than allowed. With more, the threshold rises, or there is none."
    )
    if hopeless := [each.label for each, most in zip(drawn.draws, allowed, strict=True) if most < 0]:
        paragraphs.append(
            f"Too few to promise it, whatever the answers: {named(list(dict.fromkeys(hopeless)))}. Raise "
            "--per-label, or lower --precision."
        )
    columns["Top rows"] = [f"{top.entries:,}" for top in tops]
    columns["Scores from"] = [f"{drawn.start.population.edges[top.low]:.3g}" for top in tops]
    columns["Noes allowed"] = [f"{most:,}" if most >= 0 else "–" for most in allowed]
