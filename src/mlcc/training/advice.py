"""The one piece of advice that a finished run gives, where its held-out rows were too few."""

from mlcc.calibration.file import load_calibration
from mlcc.console import note, warn
from mlcc.errors import listed
from mlcc.report.training import calibrator_warning
from mlcc.training.folder import RunFolder
from mlcc.training.labelled import LabelledSet


def advise(folder: RunFolder, rows: LabelledSet) -> None:
    """`rows` are those that fitted the calibrator."""
    if undecided := load_calibration(folder.calibrator).no_threshold:
        label, reason = next(iter(undecided.items()))
        warn(
            f"the held-out rows are too few for the goal, and give no threshold for {listed(undecided)}. "
            f"For {label!r}: {reason} Label more {rows.noun}s."
        )
    elif warning := calibrator_warning(rows.y):
        note(f"{warning} Label more {rows.noun}s.")
