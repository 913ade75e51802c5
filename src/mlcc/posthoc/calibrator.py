"""The calibrator that users hold: a scikit-learn estimator."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags, estimator_html_repr, metadata_routing
from sklearn.utils.validation import check_is_fitted

from mlcc.calibration.applying import Applier
from mlcc.calibration.curves import DEFAULT_CURVE
from mlcc.calibration.evaluate_calibrator import scored_for, with_same_labels
from mlcc.calibration.file import file_fields, from_file_fields, load_calibration, save_calibration
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.fitting import check_request, fit_calibration
from mlcc.calibration.prevalence import checked_prevalence
from mlcc.calibration.thresholds.cuts import describe_always_yes
from mlcc.calibration.thresholds.goals import DEFAULT_CONFIDENCE
from mlcc.data.entries import entries_of
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.outputs import check_output
from mlcc.data.questions import Questions, are_questions
from mlcc.data.score_set import UNKNOWN
from mlcc.data.sparse.objects import like_given
from mlcc.data.streams import scores_of_object
from mlcc.errors import check_choice, listed
from mlcc.migrations.calibrators import register_pickled_classes, upgraded_pickle
from mlcc.posthoc.assessment import Assessment
from mlcc.posthoc.inputs import checked_goal, is_one_row, new_rows, scored_rows
from mlcc.report.thresholds import calibrator_cell
from mlcc.sampling.fitting import fit_to_answers
from mlcc.support import Kind, check_options_supported

register_pickled_classes()  # in time for an old pickle, which names `Calibrator` first


class Calibrator(TransformerMixin, BaseEstimator):
    """Turns a multi-label model's scores into calibrated probabilities, and into decisions.

    Fit it on rows that the model was not trained on. Scores and true labels may be arrays, lists, data
    frames, tensors, or the list that scikit-learn's multi-output `predict_proba` returns.

    Give at most one goal for the thresholds: `f1`, `micro_f1`, `miss_cost`, `min_probability`, `recall`,
    `precision`, `specificity` or `row_recall`. With none, a label is predicted from a calibrated
    probability of 0.5. Only `precision` and `recall` go together: a decision is then 1, 0, or NaN for "ask a
    person", and both guarantees hold under one `confidence`.

    Parameters
    ----------
    curve : str, default="pooled-beta"
        "pooled-beta", "joint", "ranked" or "isotonic"; "beta", "platt" or "temperature" for a curve per
        label, and the same with "shared-" in front for one curve for all. With `sparse`: "pooled-beta",
        "ranked" or a shared one.
    logits : bool, default=False
        Whether the scores are logits rather than probabilities.
    f1 : bool, default=False
        Goal: the best F1 for each label.
    micro_f1 : bool, default=False
        Goal: the best F1 over all labels together, from one cut.
    miss_cost : float, optional
        Goal: the lowest cost, a miss being as bad as this many false alarms.
    recall : float, optional
        Goal, with a guarantee: find at least this share of each label's positives.
    precision : float, optional
        Goal, with a guarantee: at least this share of each label's alarms are true.
    specificity : float, optional
        Goal, with a guarantee: say no to at least this share of each label's negatives.
    row_recall : float, optional
        Goal: find this share of a row's true labels, on average.
    confidence : float, default=0.95
        The confidence of a `recall`, `precision` or `specificity` guarantee, for each label.
    sparse : bool, default=False
        Whether the scores list only some labels of each row, as in `evaluate`. The output then has the listed
        entries alone, in the form of the input.
    hierarchy : path, mapping or pairs, optional
        Labels that imply others: a table of child and parent, an OBO file, a mapping from each child to its
        parent or parents, or pairs of child and parent. No child's probability then exceeds its parent's.
    min_probability : float, optional
        Goal: say yes from this calibrated probability.
    known_only : bool, default=False
        Fit even where true labels are known mostly for the higher scores, or the lower. The curve is then a
        guess for the other scores, and those labels get no guarantee.
    goals : mapping or path, optional
        Goals for single labels, which overrule the common one, as in `{"cat": {"recall": 0.95}}`. Or the path
        of a table with a column `label` and a column for each goal.
    fallback : {"no", "yes", "estimate"}, optional
        What a label gets where its guarantee cannot be given: always no, always yes, or the threshold that
        meets the goal on the rows fitted. None of them is promised. By default its decisions are NaN.
    overlap : bool, default=False
        Fit on the rows and labels that both the scores and the true labels have, where those differ.

    Attributes
    ----------
    labels_ : list of str
        The names of the labels, in the order of every output's columns.
    thresholds_ : ndarray of shape (n_labels,)
        A label is predicted where its score reaches this. NaN where it has no threshold.
    no_below_ : ndarray of shape (n_labels,)
        A label gets a no below this. It differs from `thresholds_` only with both `precision` and `recall`.
    threshold_scale_ : {"scores", "calibrated", "mixed"}
        Whether the thresholds apply to the scores or to the output of `predict_proba`. Where they are mixed,
        those of the labels with a guarantee apply to the scores.
    calibrated_thresholds_ : ndarray of shape (n_labels,)
        The same thresholds for the output of `predict_proba`. NaN where it cannot be cut alike.
    no_threshold_ : dict of str to str
        The reason, for each label that has no threshold.
    not_promised_ : dict of str to str
        The reason, for each label that lacks its guarantee or a half of it, with or without a `fallback`.
    slices_ : list of str
        The slices that were fitted with `by`. `for_slice` has their thresholds, and `thresholds_` are then
        those of any other slice.
    n_features_in_ : int
        The number of labels.
    feature_names_in_ : ndarray of shape (n_labels,)
        The names by which a data frame's columns are matched. Defined only where the labels had names.

    Examples
    --------
    >>> import numpy as np
    >>> import mlcc
    >>> rng = np.random.default_rng(0)
    >>> scores = rng.random((500, 2))
    >>> y = rng.random((500, 2)) < scores**3  # the scores are far too high
    >>> calibrator = mlcc.Calibrator(recall=0.9).fit(scores, y, labels=["cat", "dog"])
    >>> calibrator.predict_proba([[0.2, 0.9]]).round(1).tolist()
    [[0.0, 0.8]]
    >>> calibrator.predict([[0.2, 0.9]]).tolist()
    [[0.0, 1.0]]
    """

    # The scores are scikit-learn's X, not metadata to route.
    __metadata_request__fit = {"scores": metadata_routing.UNUSED}  # noqa: RUF012
    __metadata_request__predict = __metadata_request__predict_proba = __metadata_request__fit
    __metadata_request__score = __metadata_request__fit

    def __init__(
        self,
        curve: str = DEFAULT_CURVE,
        *,
        logits: bool = False,
        f1: bool = False,
        miss_cost: float | None = None,
        recall: float | None = None,
        precision: float | None = None,
        specificity: float | None = None,
        row_recall: float | None = None,
        confidence: float = DEFAULT_CONFIDENCE,
        micro_f1: bool = False,
        sparse: bool = False,
        hierarchy: Any = None,
        min_probability: float | None = None,
        known_only: bool = False,
        goals: Any = None,
        fallback: str | None = None,
        overlap: bool = False,
    ) -> None:
        self.curve = curve
        self.logits = logits
        self.f1 = f1
        self.miss_cost = miss_cost
        self.recall = recall
        self.precision = precision
        self.specificity = specificity
        self.row_recall = row_recall
        self.confidence = confidence
        self.micro_f1 = micro_f1
        self.sparse = sparse
        self.hierarchy = hierarchy
        self.min_probability = min_probability
        self.known_only = known_only
        self.goals = goals
        self.fallback = fallback
        self.overlap = overlap

    def fit(
        self,
        scores: Any,
        y: Any,
        *,
        labels: Iterable[str] | None = None,
        groups: Any = None,
        by: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit the curve and choose the thresholds.

        It gives a `UserWarning` where the rows cannot support the guarantee for some label, and where a
        threshold makes a label a yes for every row.

        Parameters
        ----------
        scores : array-like of shape (n_rows, n_labels)
            The model's scores, for rows that it was not trained on.
        y : array-like of shape (n_rows, n_labels)
            The true labels: 0, 1, or NaN for unknown. Two data frames are matched by column name and by id.
            Or the answered questions of `mlcc.sample`.
        labels : list of str, optional
            The names of the columns. For data frames, the columns to use.
        groups : array-like of shape (n_rows,) or str, optional
            Rows with one value belong together (a patient, a site): they stay in one fold, and count once in
            a guarantee. It may be the name of a frame's column. A pandas series goes by its index. By
            default a frame's repeated identifier, such as `patient_id`, gives the groups. False treats the
            rows as independent.
        by : array-like of shape (n_rows,), str, list of str or data frame, optional
            The columns that cut the rows into slices, as in `evaluate`. Each slice gets its own thresholds,
            with the `confidence` for each label and slice.
        sample_weight : array-like of shape (n_rows,) or str, optional
            How many rows each row stands for. It is matched as `groups` is. The curve follows the
            weights, and so do the thresholds of no goal, `f1` and `miss_cost`. A guarantee is refused.

        Returns
        -------
        Calibrator
            This calibrator, fitted.

        Examples
        --------
        >>> import numpy as np
        >>> import mlcc
        >>> rng = np.random.default_rng(0)
        >>> scores = rng.random((500, 2))
        >>> y = rng.random((500, 2)) < scores**3  # the scores are far too high
        >>> mlcc.Calibrator().fit(scores, y, labels=["cat", "dog"]).labels_
        ['cat', 'dog']
        """
        goal = checked_goal(self)
        if are_questions(y):
            check_request(self.curve, goal, Kind.ANSWERS)
            given_groups = None if groups is False else groups
            check_options_supported(
                Kind.ANSWERS, groups=given_groups, hierarchy=self.hierarchy, sample_weight=sample_weight
            )
            questions = Questions.of_object(y)
            given = scores_of_object(scores, labels, self.logits, self.sparse, by=by, questions=questions)
            self.calibration_ = fit_to_answers(given, y, self.curve, goal, by_slice=by is not None)
            always_yes = self.calibration_.always_yes()
        else:
            scored = scored_rows(
                self, scores, y, labels=labels, groups=groups, by=by, sample_weight=sample_weight, copy=False
            )
            self.calibration_ = fit_calibration(scored, self.curve, goal)
            always_yes = self.calibration_.always_yes(scored.scores, scored.slices)
        if self.no_threshold_:
            warnings.warn(
                f"No threshold for {listed(self.no_threshold_)}, so `predict` gives NaN there. "
                "`no_threshold_` has the reasons, and `fallback` gives such labels a decision.",
                stacklevel=2,
            )
        _warn_of_always_yes(always_yes)
        return self

    def assess(
        self,
        scores: Any,
        y: Any,
        *,
        labels: Iterable[str] | None = None,
        groups: Any = None,
        by: Any = None,
        sample_weight: Any = None,
    ) -> Assessment:
        """Fit a copy of this calibrator, and measure by cross-fitting whether it helps.

        This is what `mlcc calibrate` does. The calibrator itself is left as it is, fitted or not.

        Parameters
        ----------
        scores : array-like of shape (n_rows, n_labels)
            The model's scores, for rows that it was not trained on.
        y : array-like of shape (n_rows, n_labels)
            The true labels: 0, 1, or NaN for unknown. Two data frames are matched by column name and by id.
        labels : list of str, optional
            The names of the columns. For data frames, the columns to use.
        groups : array-like of shape (n_rows,) or str, optional
            Rows with one value belong together (a patient, a site): they stay in one fold, and count once in
            a guarantee. It may be the name of a frame's column. A pandas series goes by its index. By
            default a frame's repeated identifier, such as `patient_id`, gives the groups. False treats the
            rows as independent.
        by : array-like of shape (n_rows,), str, list of str or data frame, optional
            The columns that cut the rows into slices, as in `evaluate`. Each slice gets its own thresholds,
            with the `confidence` for each label and slice.
        sample_weight : array-like of shape (n_rows,) or str, optional
            How many rows each row stands for. It is matched as `groups` is. The curve follows the
            weights, and so do the thresholds of no goal, `f1` and `miss_cost`. A guarantee is refused.

        Returns
        -------
        Assessment
            The figures `before` and `after`, whether it `helps`, and the fitted copy as `calibrator`.

        Examples
        --------
        >>> import numpy as np
        >>> import mlcc
        >>> rng = np.random.default_rng(0)
        >>> scores = rng.random((500, 2))
        >>> y = rng.random((500, 2)) < scores**3  # the scores are far too high
        >>> assessment = mlcc.Calibrator().assess(scores, y)
        >>> assessment.helps, assessment.after.ece < assessment.before.ece
        (True, True)
        >>> assessment.calibrator.predict_proba(scores).shape
        (500, 2)
        """
        goal, fitted = checked_goal(self), clone(self)
        scored = scored_rows(
            self, scores, y, labels=labels, groups=groups, by=by, sample_weight=sample_weight
        )
        fitted.calibration_ = fit_calibration(scored, self.curve, goal)
        assessment = Assessment(fitted.calibration_, scored)
        assessment.calibrator = fitted
        return assessment

    def predict_proba(self, scores: Any, *, prevalence: Any = None, check: bool = True) -> Any:
        """Calibrated probabilities for new scores.

        Parameters
        ----------
        scores : array-like of shape (n_rows, n_labels), or dict
            The model's scores. A data frame's columns are matched by name, and an array's by position. A dict
            from label to score is one row, and gives such a dict back.
        prevalence : mapping or array-like of shape (n_labels,), optional
            Each label's share of these rows, where it is known to differ from that of the rows fitted.
        check : bool, default=True
            Whether to refuse scores that are calibrated already, that look like probabilities where logits
            were fitted, or that contradict `prevalence`.

        Returns
        -------
        ndarray of shape (n_rows, n_labels)
            Probabilities strictly between 0 and 1, in the order of `labels_`.

        Examples
        --------
        >>> import numpy as np
        >>> import mlcc
        >>> rng = np.random.default_rng(0)
        >>> scores = rng.random((500, 2))
        >>> y = rng.random((500, 2)) < scores**3  # the scores are far too high
        >>> calibrator = mlcc.Calibrator().fit(scores, y, labels=["cat", "dog"])
        >>> calibrator.predict_proba([[0.9, 0.9]], prevalence={"cat": 0.001}).round(1).tolist()
        [[0.0, 0.8]]
        """
        return self._apply(scores, None, prevalence, decisions=False, check=check)

    def predict(self, scores: Any, *, by: Any = None, prevalence: Any = None, check: bool = True) -> Any:
        """Decisions for new scores, at the thresholds that were chosen for the goal.

        Parameters
        ----------
        scores : array-like of shape (n_rows, n_labels), or dict
            The model's scores. A data frame's columns are matched by name, and an array's by position. A dict
            from label to score is one row, and gives such a dict back.
        by : array-like of shape (n_rows,), str, list of str or data frame, optional
            Each row's slice, for a calibrator that was fitted with `by`. By default it is read from the
            columns or keys of `scores` that have the fitted names.
        prevalence : mapping or array-like of shape (n_labels,), optional
            Each label's share of these rows, where it is known to differ from that of the rows fitted.
            A guarantee of precision does not survive such a change, so then it is refused.
        check : bool, default=True
            Whether to refuse scores that are calibrated already, that look like probabilities where logits
            were fitted, or that contradict `prevalence`.

        Returns
        -------
        ndarray of shape (n_rows, n_labels)
            0 or 1, in the order of `labels_`. NaN is for a person to decide: the label has no threshold, or
            the score lies between its two.

        Examples
        --------
        >>> import numpy as np
        >>> import mlcc
        >>> rng = np.random.default_rng(0)
        >>> scores = rng.random((500, 2))
        >>> y = rng.random((500, 2)) < scores**3  # the scores are far too high
        >>> mlcc.Calibrator().fit(scores, y).predict([[0.6, 0.95]]).tolist()
        [[0.0, 1.0]]
        """
        return self._apply(scores, by, prevalence, decisions=True, check=check)

    def transform(self, X: Any) -> NDArray[np.floating]:
        """The same as `predict_proba`, for a step in the middle of a Pipeline.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_labels)
            The model's scores. A data frame's columns are matched by name, and anything else by position.

        Returns
        -------
        ndarray of shape (n_rows, n_labels)
            Calibrated probabilities; a data frame after `set_output(transform="pandas")`.
        """
        return self.predict_proba(X)

    def score(self, scores: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the log loss of the calibrated probabilities, so that higher is better.

        Grid searches and `cross_val_score` go by it. It judges the curve alone: to compare thresholds, give
        them a `scoring` such as "f1_macro".

        Parameters
        ----------
        scores : array-like of shape (n_rows, n_labels)
            The model's scores. A data frame's columns are matched by name, and anything else by position.
        y : array-like of shape (n_rows, n_labels)
            The true labels: 0, 1, or NaN for unknown.
        sample_weight : array-like of shape (n_rows,) or str, optional
            Each row's weight in the mean.

        Returns
        -------
        float
            The mean over the known entries, at most 0.

        Examples
        --------
        >>> import numpy as np
        >>> import mlcc
        >>> rng = np.random.default_rng(0)
        >>> scores = rng.random((500, 2))
        >>> y = rng.random((500, 2)) < scores**3  # the scores are far too high
        >>> from sklearn.model_selection import cross_val_score
        >>> float(cross_val_score(mlcc.Calibrator(), scores, y).mean().round(1))
        -0.4
        """
        fitted = self._calibration()
        calibration, scored = with_same_labels(
            fitted, scored_for(fitted, y, scores, sample_weight=sample_weight)
        )
        p, known = calibration.probabilities(scored.scores), scored.truth != UNKNOWN
        log_likelihoods = np.log(np.where(scored.truth == 1, p, 1 - p))
        weights = known * scored.entries.from_rows(scored.row_weights())
        return float(np.average(log_likelihoods, weights=weights))

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the calibrator as JSON, which `mlcc apply`, `mlcc.load` and every later release can read.

        Parameters
        ----------
        path : str or Path
            The file to write. It may replace an earlier calibrator that nobody has edited.
        overwrite : bool, default=False
            Whether to replace a file that is anything else.

        Examples
        --------
        >>> import numpy as np
        >>> import mlcc
        >>> rng = np.random.default_rng(0)
        >>> scores = rng.random((500, 2))
        >>> y = rng.random((500, 2)) < scores**3  # the scores are far too high
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     mlcc.Calibrator(recall=0.9).fit(scores, y).save(f"{folder}/calibrator.json")
        ...     mlcc.Calibrator.load(f"{folder}/calibrator.json").recall
        0.9
        """
        check_output(path, "calibrator", overwrite=overwrite)
        save_calibration(self._calibration(), path)

    def to_dict(self) -> dict[str, Any]:
        """The content of the file that `save` writes.

        Returns
        -------
        dict
            The labels, the curve, the goal and the thresholds, as strict JSON holds them.
        """
        return file_fields(self._calibration())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a calibrator's file. This runs no code.

        Parameters
        ----------
        path : str or Path
            A file that `save` or `mlcc calibrate` wrote.

        Returns
        -------
        Calibrator
            The fitted calibrator, with the parameters that it was fitted with.
        """
        return cls._from_calibration(load_calibration(path))

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`, for a calibrator that is kept in a database or a model registry.

        Parameters
        ----------
        fields : dict
            What `to_dict` gave, in this release or an earlier one.

        Returns
        -------
        Calibrator
            The fitted calibrator, with the parameters that it was fitted with.

        Examples
        --------
        >>> import mlcc
        >>> fitted = mlcc.Calibrator().fit([[0.1], [0.3], [0.7], [0.9]], [[0], [0], [1], [1]], labels=["cat"])
        >>> mlcc.Calibrator.from_dict(fitted.to_dict()).predict({"cat": 0.8})
        {'cat': 1.0}
        """
        return cls._from_calibration(from_file_fields(fields, "The dict"))

    def for_slice(self, name: str) -> Self:
        """A calibrator that gives all rows the thresholds of one slice.

        Parameters
        ----------
        name : str
            One of `slices_`.

        Returns
        -------
        Calibrator
            It has no slices, so its `thresholds_` are that slice's, and `predict` needs no `by`.

        Examples
        --------
        >>> import numpy as np
        >>> import mlcc
        >>> rng = np.random.default_rng(0)
        >>> scores, site = rng.random((1000, 1)), rng.choice(["north", "south"], 1000)
        >>> y = rng.random((1000, 1)) < scores
        >>> mlcc.Calibrator(recall=0.9).fit(scores, y, by=site).for_slice("north").thresholds_.shape
        (1,)
        """
        check_choice("slice", name, self.slices_)
        return self._from_calibration(self._calibration().for_slice(name))

    @classmethod
    def _from_calibration(cls, calibration: Calibration) -> Self:
        calibrator = cls(
            calibration.curve_name,
            logits=calibration.logits,
            sparse=calibration.sparse,
            hierarchy=calibration.hierarchy,
            **calibration.goal.parameters(),
        )
        calibrator.calibration_ = calibration
        return calibrator

    @property
    def labels_(self) -> list[str]:
        """The names of the labels, in the order of every output's columns."""
        return self._calibration().labels

    @property
    def thresholds_(self) -> NDArray[np.floating]:
        """Each label's threshold, or NaN where it has none."""
        return self._calibration().thresholds.values

    @property
    def no_below_(self) -> NDArray[np.floating]:
        """The score below which each label gets a no, or NaN where it never does."""
        return self._calibration().thresholds.no_below

    @property
    def threshold_scale_(self) -> str:
        """What the thresholds apply to: the "scores", the "calibrated" probabilities, or "mixed"."""
        return self._calibration().threshold_scale

    @property
    def calibrated_thresholds_(self) -> NDArray[np.floating]:
        """The same thresholds for the output of `predict_proba`, or NaN where it cannot be cut alike."""
        return self._calibration().calibrated_thresholds

    @property
    def no_threshold_(self) -> dict[str, str]:
        """The reason, for each label that has no threshold."""
        return self._calibration().no_threshold

    @property
    def not_promised_(self) -> dict[str, str]:
        """The reason, for each label that lacks its guarantee or a half of it."""
        return self._calibration().not_promised

    @property
    def slices_(self) -> list[str]:
        """The slices that have thresholds of their own."""
        return list(self._calibration().by_slice)

    @property
    def n_features_in_(self) -> int:
        """The number of labels."""
        return len(self._calibration().inputs)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names by which a data frame's columns are matched. Defined only where the labels had names."""
        if not self._calibration().named:
            raise AttributeError("This calibrator was fitted on columns without names.")
        return np.array(self._calibration().inputs, dtype=object)

    @property
    def classes_(self) -> NDArray[np.intp]:
        """The columns' numbers, by which scikit-learn's `cross_val_predict` orders probabilities."""
        return np.arange(len(self.labels_))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the output's columns.

        Parameters
        ----------
        input_features : ignored
            scikit-learn passes it.

        Returns
        -------
        ndarray of shape (n_labels,)
            `labels_`, as an array.
        """
        return np.array(self.labels_, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.input_tags.sparse = self.sparse
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the fields of the calibrator file, which every later release reads."""
        state = dict(super().__getstate__())
        if "calibration_" in state:
            state["calibration_"] = self.to_dict()
        if isinstance(self.hierarchy, Hierarchy):
            state["hierarchy"] = self.hierarchy.parents
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgraded_pickle(state, Calibrator().get_params())
        if "calibration_" in state:
            state["calibration_"] = from_file_fields(state["calibration_"], "The pickled calibrator")
        super().__setstate__(state)

    def _html_repr(self) -> str:
        return (
            calibrator_cell(self.calibration_) if hasattr(self, "calibration_") else estimator_html_repr(self)
        )

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)  # scikit-learn 1.6 does not ask `_html_repr`
        return bundle | {"text/html": self._html_repr()} if "text/html" in bundle else bundle

    def _calibration(self) -> Calibration:
        if not hasattr(self, "calibration_"):  # the check is slow beside the scoring of one row
            check_is_fitted(self)
        return self.calibration_

    def _apply(self, given: Any, by: Any, prevalence: Any, *, decisions: bool, check: bool) -> Any:
        fitted = self._calibration()
        if prevalence is not None:
            check_options_supported(fitted.kind, prevalence=prevalence)
            prevalence = checked_prevalence(prevalence, fitted.labels)
        applier = Applier(fitted, prevalence, check=check)
        table, slices = new_rows(fitted, given, by, decisions=decisions)
        scores = applier.prepare(table)
        values = applier.decisions(scores, slices) if decisions else applier.probabilities(scores)
        applier.finish()
        if decisions:
            _warn_of_always_yes(applier.calibration.yes_for_any_score, stacklevel=4)
        if fitted.has_every_score:
            return dict(zip(fitted.labels, values[0].tolist(), strict=True)) if is_one_row(given) else values
        output = replace(scores, values=entries_of(scores.values).with_values(values))
        header = "decision" if decisions else "probability"
        if is_one_row(given):
            return like_given(output, [given], header)[0]
        return like_given(output, given, header)


def _warn_of_always_yes(labels: list[str], stacklevel: int = 3) -> None:
    if labels:
        warnings.warn(describe_always_yes(listed(labels)), stacklevel=stacklevel)
