"""What a finished tagger says: the outcome for each label, and a command that tries the run."""

import shlex

from mlcc.console import is_verbose, printable
from mlcc.data.names import counted
from mlcc.report import terminal
from mlcc.report.report import more_labels
from mlcc.training.tagging.records import LabelOutcome
from mlcc.training.tagging.session import Session

_LABELS_SHOWN = 15
_TEXTS_TO_CHOOSE_FROM = 20


def summary(session: Session, outcome: list[LabelOutcome]) -> str:
    if not outcome:
        return f"{session.folder.path} has not been finished since it was opened."
    rows, lacking = session.items.rows, sum(bool(each.needs) for each in outcome)
    goal = "the goal" if session.goal.has_guarantee else "calibration"
    sentences = [
        f"The tags of {counted(len(rows), rows.noun)} are in {session.folder.tags}.",
        f"{len(outcome) - lacking:,} of {counted(len(outcome), 'label')} have what {goal} takes.",
    ]
    shown = sorted(outcome, key=lambda each: not each.needs)[: None if is_verbose() else _LABELS_SHOWN]
    cells = [
        ["label", "tagged", "still needs"],
        *([each.name, f"{each.tagged:,}", each.needs] for each in shown),
    ]
    table = terminal.table([row if lacking else row[:2] for row in cells])
    parts = [
        terminal.paragraphs([" ".join(sentences)]),
        "\n".join(filter(None, [table, more_labels(len(outcome) - len(shown), "--verbose lists")])),
        f"Next: try the run.\n  {printable(next_command(session))}",
    ]
    return "\n\n".join(parts)


def next_command(session: Session) -> str:
    sources = session.items.sources[:_TEXTS_TO_CHOOSE_FROM]
    if session.items.rows.kind == "texts":  # one that a command line takes for neither a flag nor a file
        sources = [text for text in sources if " " in text and text[0].isalpha() and text.isprintable()]
    example = min(map(str, sources), key=len, default="Some text")
    return shlex.join(["mlcc", "predict", str(session.folder.path), example])
