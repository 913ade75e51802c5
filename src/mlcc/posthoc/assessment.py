"""What `Calibrator.assess` returns."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlcc.calibration.cross_validation import CrossValidation
from mlcc.report.calibration import assessment_report
from mlcc.report.commands import PythonCommands
from mlcc.report.goals import describe_goal
from mlcc.report.report import Report, Reportable
from mlcc.report.thumbnails import Thumbnails

if TYPE_CHECKING:
    from mlcc.posthoc.calibrator import Calibrator


class Assessment(CrossValidation, Reportable):
    """A model's scores before and after a calibrator, as `Calibrator.assess` returns it.

    Everything after the calibrator is cross-fitted: the rows are dealt into five folds, and each fold is
    scored by a fit to the others. Printing it gives the text of `mlcc calibrate`.

    Attributes
    ----------
    calibrator : Calibrator
        Fitted on all the rows. This is the one to keep.
    before : Evaluation
        The scores as they were given, cut at a probability of 0.5. It has every metric as an attribute, and
        `intervals`, `per_label` and `flagged`, as the result of `evaluate` does.
    after : Evaluation
        The calibrated scores, cut at the calibrator's thresholds. Its `map` can differ a little from that
        of `before` even where the curve keeps each label's ranking, since five folds have five curves.
    cross_fitted : bool
        False where there is only one row or group, so that none can be held out. Then `after` is `before`.
    weighted : bool
        Whether the rows had a `sample_weight`. `before` and `after` then follow it.

    Examples
    --------
    >>> import numpy as np
    >>> import mlcc
    >>> rng = np.random.default_rng(0)
    >>> scores = rng.random((500, 2))
    >>> y = rng.random((500, 2)) < scores**3
    >>> assessment = mlcc.Calibrator().assess(scores, y, labels=["cat", "dog"])
    >>> assessment.helps, assessment.changes["ece"].verdict
    (True, 'better')
    >>> len(assessment.before.flagged), len(assessment.after.flagged)
    (2, 0)
    """

    calibrator: "Calibrator"  # set by `Calibrator.assess`; the command does without scikit-learn
    _commands: PythonCommands = PythonCommands(calibrator_name="assessment.calibrator")
    _title = "Calibration"

    def to_dict(self) -> dict[str, Any]:
        """The figures, as `mlcc calibrate --json` prints them.

        Returns
        -------
        dict
            It holds only what strict JSON can, with None for an undefined figure.
        """
        figures = super().to_dict()
        return figures | {"goal": figures["goal"] | describe_goal(self.calibration)._asdict()}

    def _brief_report(self) -> Report:
        return assessment_report(self).brief(self._commands)

    def _full_report(self, images: str | Path | None) -> Report:
        return assessment_report(self).full(self._commands, Thumbnails.find(images, self.before.scored))
