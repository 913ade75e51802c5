"""What a sample will be able to show, said before anyone answers it."""

from statistics import median

from mlcc.data.names import counted
from mlcc.report import terminal
from mlcc.report.names import named
from mlcc.report.numbers import percent
from mlcc.sampling.bounds import wrong_answers_allowed
from mlcc.sampling.drawing import Drawn

_LABELS_IN_BRIEF = 25


def plan_text(drawn: Drawn) -> str:
    total, labels = sum(drawn.new), drawn.population.labels
    if not total:
        return "There is nothing more to ask: the earlier rounds have the entries that this one would draw."
    said = [
        f"Round {drawn.round}: {counted(total, 'question')} for "
        f"{counted(sum(map(bool, drawn.new)), 'label')}, from "
        f"{counted(drawn.population.rows, 'row')}. At two seconds each, that is "
        f"{counted(max(1, round(total / 30)), 'minute')}."
    ]
    more, rows = (_of_precision if drawn.goal.name == "precision" else _of_counts)(drawn)
    if drawn.population.sparse:
        more.append("Only listed pairs are asked about, so the figures will be about those.")
    table = terminal.table(rows[: 1 + _LABELS_IN_BRIEF])
    if len(labels) > _LABELS_IN_BRIEF:
        table += f"\n… and {counted(len(labels) - _LABELS_IN_BRIEF, 'more label')}."
    return f"{terminal.paragraphs([*said, *more])}\n\n{table}"


def _of_counts(drawn: Drawn) -> tuple[list[str], list[list[str]]]:
    margins = drawn.margins()
    basis = "the scores are" if drawn.round == 1 else "the answers so far are"
    said = [
        f"If {basis} about right, a typical label's count will be known to within "
        f"{percent(median(margins))}. The answers will also calibrate the scores. To promise a precision, a "
        "sample drawn with --precision does far more."
    ]
    rows = [
        [name, f"{new:,}", f"±{percent(margin)}"]
        for name, new, margin in zip(drawn.population.labels, drawn.new, margins, strict=True)
    ]
    return said, [["Label", "Questions", "Count within"], *rows]


def _of_precision(drawn: Drawn) -> tuple[list[str], list[list[str]]]:
    population, target, rows, hopeless = drawn.population, drawn.goal.target, [], []
    for label, (name, plan, new) in enumerate(zip(population.labels, drawn.plans, drawn.new, strict=True)):
        ((band, asked),) = plan.items() or [((0, 0), 0)]
        bins, allowed = (
            population.bins(label),
            wrong_answers_allowed(asked, target, drawn.risk) if asked else -1,
        )
        entries = int(bins.count[bins.within(*band)].sum())
        rows.append(
            [
                name,
                f"{new:,}",
                f"{entries:,}",
                f"{population.edges[band[0]]:.4g}",
                f"{allowed:,}" if allowed >= 0 else "–",
            ]
        )
        hopeless += [name] * (allowed < 0)
    said = [
        f"They come evenly from each label's highest scores. A precision of {100 * target:g}% can be "
        "promised for all of those if few enough answers are a no, and else for a top part of them. The "
        "lower scores go unchecked, so this round shows neither counts nor recall."
    ]
    if hopeless:
        said.append(
            f"Too few to promise it, whatever the answers: {named(hopeless)}. Raise --per-label, or "
            f"lower --precision."
        )
    return said, [["Label", "Questions", "From the top", "Scores from", "Noes allowed"], *rows]
