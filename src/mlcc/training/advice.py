"""What a finished run says about its thresholds, and about the rows that they were fitted on."""

from mlcc.calibration.file import load_calibration
from mlcc.calibration.thresholds.goals import GUARANTEES
from mlcc.console import note, warn
from mlcc.errors import listed
from mlcc.report.training import calibrator_warning
from mlcc.training.folder import RunFolder
from mlcc.training.labelled import LabelledSet
from mlcc.training.settings import Settings


def advise(folder: RunFolder, settings: Settings, rows: LabelledSet, *, own_rows: bool) -> None:
    """`rows` fitted the calibrator. They are `own_rows` where the user gave them as --val."""
    goal, undecided = settings.goal, load_calibration(folder.calibrator).no_threshold
    if undecided:
        label, reason = next(iter(undecided.items()))
        warn(f"the held-out rows give no threshold for {listed(undecided)}. For {label!r}: {reason}")
    if undecided or calibrator_warning(rows.y):
        advice = "Label more rows"
        if settings.frozen and not (settings.out_of_fold or own_rows or goal.name in GUARANTEES):
            advice += ", or add --overwrite --out-of-fold, which fits the calibrator on every row's score"
        note(f"The held-out rows are too few for the {'goal' if undecided else 'calibrator'}. {advice}.")
