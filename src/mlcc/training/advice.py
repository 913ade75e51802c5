"""The one piece of advice that a finished run gives, where its held-out rows were too few."""

from mlcc.calibration.file import load_calibration
from mlcc.console import note, warn
from mlcc.errors import listed
from mlcc.report.training import calibrator_warning
from mlcc.training.folder import RunFolder
from mlcc.training.labelled import LabelledSet


def advise(folder: RunFolder, rows: LabelledSet) -> None:
    """Advise labelling more rows if `rows`, which fitted the calibrator, were too few."""
    if reasons := load_calibration(folder.calibrator).not_promised:
        label, reason = next(iter(reasons.items()))
        warn(
            f"the held-out rows are too few for the goal, which is not promised for {listed(reasons, 3)}. "
            f"For {label!r}: {reason} Label more {rows.noun}s."
        )
    elif warning := calibrator_warning(rows.y):
        note(f"{warning} Label more {rows.noun}s.")
