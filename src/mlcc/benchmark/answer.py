"""What a benchmark's first table says, in words."""

from mlcc.benchmark.tables import CALIBRATED_LOG_LOSS, ECE, LOG_LOSS, Column, ResultTable, Row
from mlcc.data.names import counted
from mlcc.report.answer import Answer

Contest = dict[str, Row]  # the methods of one model on one data set


def answer(first: list[ResultTable], failed: int) -> Answer:
    """Name the method with the lowest log loss, if there is one beyond noise.

    `first` is the grid's first table, on each of its data sets.
    """
    contests = _contests(first)
    doubts = warning(first)
    if failed:
        doubts.append(f"{counted(failed, 'run')} failed.")
    winners = {_winner(rows, LOG_LOSS) for rows in contests}
    mood = "unsure"
    if not contests:
        headline = "No model has results for two methods, so nothing is compared."
    elif winners == {None}:
        headline = "No clear winner: no method has a lower log loss than all others, beyond noise."
    elif len(winners) > 1:
        headline = f"No method wins in every setting. {_tally(contests, LOG_LOSS, 'By log loss')}"
    else:
        scope = ", in every setting" if len(contests) > 1 else ""
        headline = f"The method {winners.pop()} has the lowest log loss, beyond noise{scope}."
        mood = "unsure" if doubts else "fine"
    return Answer(mood, headline, [*map(_describe_size, first), *doubts], "")


def warning(first: list[ResultTable]) -> list[str]:
    """Return at most one warning about the calibrators, since every run of a data set gives the same."""
    return [each for table in first for each in table.warnings][:1]


def by_other_measures(first: list[ResultTable]) -> str:
    if not (contests := _contests(first)):
        return ""
    leads = {ECE: "By ECE", CALIBRATED_LOG_LOSS: "After the calibrator, by log loss"}
    if not any(_winner(rows, column) for rows in contests for column in leads):
        return "No method wins by ECE, or by log loss after the calibrator."
    return " ".join(_tally(contests, column, lead) for column, lead in leads.items())


def _contests(tables: list[ResultTable]) -> list[Contest]:
    return [rows for table in tables for rows in table.rows.values() if len(rows) > 1]


def _winner(rows: Contest, column: Column) -> str | None:
    """Return the best method, or None if another is within noise of it."""
    if any(row.entries[column].within_noise for row in rows.values()):
        return None
    return next(method for method, row in rows.items() if row.entries[column].rank == 1)


def _tally(contests: list[Contest], column: Column, lead: str) -> str:
    winners = [winner for rows in contests if (winner := _winner(rows, column))]
    if not winners:
        return f"{lead}, no method wins beyond noise."
    if len(contests) == 1:
        return f"{lead}, {winners[0]} wins beyond noise."
    wins = " and ".join(f"{name} wins in {winners.count(name)}" for name in dict.fromkeys(winners))
    return f"{lead}, {wins} of {len(contests)} settings."


def _describe_size(table: ResultTable) -> str:
    counts = [len(row.runs) for row in table.all_rows]
    fewest, most = min(counts), max(counts)
    seeds = counted(most, "seed") if fewest == most else f"{fewest} to {most} seeds"
    caveat = " One seed cannot show how far runs differ by chance." if most == 1 else ""
    return (
        f"The test set of {table.dataset} has {counted(table.test_rows, 'row')}, and each method ran "
        f"with {seeds}.{caveat}"
    )
