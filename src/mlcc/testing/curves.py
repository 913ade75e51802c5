"""What every curve must do."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from mlcc.calibration.formula import decision_formula
from mlcc.posthoc import Calibrator, cross_fit
from mlcc.testing.suite import Suite


def overconfident(
    rows: int = 400, labels: int = 4, seed: int = 0, stretch: float = 2.0
) -> tuple[np.ndarray, np.ndarray]:
    """Logits that are `stretch` times too large, and labels drawn from the true ones."""
    rng = np.random.default_rng(seed)
    true = rng.normal(-1, 2, (rows, labels))
    return stretch * true, (rng.random(true.shape) < expit(true)).astype(float)


def log_loss(p: np.ndarray, y: np.ndarray) -> float:
    return -np.nanmean(y * np.log(p) + (1 - y) * np.log1p(-p))


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:every score reaches")
class CurveSuite(Suite):
    """A subclass sets `names`."""

    def test_repairs_overconfidence_on_new_rows(self, name: str) -> None:
        (z, y), (new_z, new_y) = overconfident(1000), overconfident(3000, seed=1)
        after = log_loss(Calibrator(name, logits=True).fit(z, y).predict_proba(new_z), new_y)
        assert after < log_loss(expit(new_z / 2), new_y) + 0.02 < log_loss(expit(new_z), new_y)

    def test_logits_and_probabilities_agree(self, name: str) -> None:
        z, y = overconfident(150)
        from_logits = Calibrator(name, logits=True).fit(z, y).predict_proba(z)
        assert Calibrator(name).fit(expit(z), y).predict_proba(expit(z)) == pytest.approx(
            from_logits, abs=1e-6
        )

    @pytest.mark.parametrize("dtype", [np.float16, np.float32])
    def test_narrow_floats_count_as_their_float64_values(self, name: str, dtype: type) -> None:
        z, y = overconfident(100, 2)
        narrow = expit(z).astype(dtype)
        wide = narrow.astype(np.float64)
        expected = Calibrator(name).fit(wide, y).predict_proba(wide)
        assert Calibrator(name).fit(narrow, y).predict_proba(narrow) == pytest.approx(expected, abs=1e-9)

    def test_degenerate_labels_give_a_finite_calibrator_short_of_0_and_1(self, name: str) -> None:
        scores = np.tile(np.linspace(0, 1, 60)[:, None], 5)
        y = np.column_stack(
            [np.zeros(60), np.ones(60), scores[:, 0] > 0.5, scores[:, 0] < 0.5, np.full(60, np.nan)]
        )
        p = Calibrator(name).fit(scores, y).predict_proba(scores)
        assert ((p > 0) & (p < 1)).all()

    def test_a_constant_score_gets_its_observed_rate_and_rows_need_not_sum_to_1(self, name: str) -> None:
        scores, y = np.full((100, 3), 0.9), np.tile(np.arange(100)[:, None] % 2, 3)
        assert Calibrator(name).fit(scores, y).predict_proba(scores[:1]) == pytest.approx(
            np.full((1, 3), 0.5), abs=0.01
        )

    def test_unknown_entries_take_no_part(self, name: str) -> None:
        z, y = overconfident(120, 1)
        y[::3] = np.nan
        moved = np.where(np.isnan(y), z.mean(), z)
        fits = [
            Calibrator(name, logits=True, f1=True, known_only=True).fit(scores, y) for scores in (z, moved)
        ]
        assert fits[0].predict_proba(z) == pytest.approx(fits[1].predict_proba(z), abs=1e-4)
        assert fits[0].thresholds_ == pytest.approx(fits[1].thresholds_, abs=1e-3)

    def test_a_cross_fitted_row_never_sees_its_own_group(self, name: str) -> None:
        z, y = overconfident(60, 2)
        groups, flipped = np.arange(60) // 6, y.copy()
        flipped[:6] = 1 - y[:6]
        first, second = (
            cross_fit(Calibrator(name, logits=True), z, truth, groups=groups) for truth in (y, flipped)
        )
        assert (first[:6] == second[:6]).all()
        assert (first[6:] != second[6:]).any()

    @pytest.mark.parametrize("logits", [False, True])
    def test_the_exported_formula_equals_the_calibrator(self, name: str, logits: bool) -> None:
        z, y = overconfident(150, 3)
        fitted = Calibrator(name, logits=logits, f1=True).fit(z if logits else expit(z), y)
        new = np.vstack([overconfident(50, 3, seed=1)[0], [[-100, 0, 100]]])
        scores = new if logits else expit(new)
        p, yes, _ = decision_formula(fitted.calibration_, np)(new)
        assert p == pytest.approx(fitted.predict_proba(scores), rel=1e-9, abs=1e-14)
        assert (yes == fitted.predict(scores)).all()

    def test_a_saved_calibrator_gives_the_same(self, name: str, tmp_path: Path) -> None:
        z, y = overconfident(100, 2)
        fitted = Calibrator(name, logits=True).fit(z, y)
        fitted.save(tmp_path / "calibrator.json")
        assert (
            Calibrator.load(tmp_path / "calibrator.json").predict_proba(z) == fitted.predict_proba(z)
        ).all()

    def test_it_keeps_the_ranking_if_it_says_so(self, name: str) -> None:
        z, y = overconfident(100, 2)
        y[:, 1] = 1 - y[:, 1]  # a label that its scores rank backwards
        fitted, rising = Calibrator(name, logits=True).fit(z, y), np.tile(np.linspace(-5, 5, 20)[:, None], 2)
        if fitted.calibration_.keeps_ranking:
            p = fitted.predict_proba(rising)
            assert (np.diff(p, axis=0) > 0).all()
            assert fitted.predict_proba(rising * [1, -1])[:, 0] == pytest.approx(p[:, 0])
