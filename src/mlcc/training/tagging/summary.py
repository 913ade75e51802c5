"""What a finished tagger says: the outcome for each label, and a command that tries the run."""

from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.rules import as_percent
from mlcc.console import is_verbose, printable
from mlcc.data.names import counted
from mlcc.flags import mlcc_command, typed
from mlcc.report import terminal
from mlcc.report.report import more_labels
from mlcc.report.tagging import advice_on_unmet_goals, can_fall_back
from mlcc.training.folder import RunFolder
from mlcc.training.tagging.records import LabelOutcome
from mlcc.training.tagging.session import Session

_LABELS_SHOWN = 15
_TEXTS_TO_CHOOSE_FROM = 20


def summary(session: Session, outcome: list[LabelOutcome]) -> str:
    if not outcome:
        return f"{session.folder.path} has not been finished since it was opened."
    rows, lacking = session.items.rows, sum(bool(each.needs) for each in outcome)
    ready = f"{len(outcome) - lacking:,} of {counted(len(outcome), 'label')}"
    sentences = [f"The tags of {counted(len(rows), rows.noun)} are in {session.folder.tags}."]
    if targets := session.goal.targets:
        rates = " and ".join(f"a {rate} of {as_percent(target)}" for rate, target in targets.items())
        confidence = as_percent(session.goal.confidence)
        sentences.append(f"{ready} have the promise: {rates}, with {confidence} confidence.")
    else:
        sentences.append(f"{ready} have been checked enough.")
    if (report := RunFolder(session.folder.path).report).exists():
        sentences.append(f"{report} has the figures.")
    shown = sorted(outcome, key=lambda each: not each.needs)[: None if is_verbose() else _LABELS_SHOWN]
    cells = [
        ["label", "tagged", "still needs"],
        *([each.name, f"{each.tagged:,}", each.needs] for each in shown),
    ]
    table = terminal.table([row if lacking else row[:2] for row in cells], prose=["still needs"])
    parts = [
        terminal.paragraphs([" ".join(sentences)]),
        "\n".join(filter(None, [table, more_labels(len(outcome) - len(shown), "--verbose lists")])),
        terminal.paragraphs(_about_unmet_goals(session.goal, outcome)),
        f"Next: try the run.\n  {printable(next_command(session))}",
    ]
    return "\n\n".join(filter(None, parts))


def _about_unmet_goals(goal: Goal, outcome: list[LabelOutcome]) -> list[str]:
    advice = advice_on_unmet_goals(goal, outcome)
    if can_fall_back(goal, outcome):
        advice += f" Finishing with {typed('--fallback', 'estimate')} fills them, with no promise."
    return [advice] if advice else []


def next_command(session: Session) -> str:
    """Return a command that scores one of the first label's top items, to show the tagger at work."""
    first = next(iter(session.folder.state.labels))
    sources = [session.items.sources[place] for place in session.best(first, _TEXTS_TO_CHOOSE_FROM)]
    if session.items.rows.kind == "texts":  # avoid texts that could pass for a flag or a file
        sources = [text for text in sources if " " in text and text[0].isalpha() and text.isprintable()]
    example = min(map(str, sources), key=len, default="Some text")
    return mlcc_command("predict", session.folder.path, example)
