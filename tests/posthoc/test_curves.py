"""What every curve must do."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mlcc import Calibrator
from mlcc.calibration.curves import CURVES
from mlcc.testing import CurveSuite


class TestEveryCurve(CurveSuite):
    names = tuple(CURVES)


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:every score reaches")
@settings(max_examples=12)
@given(data=st.data())
def test_any_small_input_gives_probabilities_that_match_the_decisions(curve, data):
    shape = data.draw(st.tuples(st.integers(1, 8), st.integers(1, 3)))
    z = data.draw(arrays(float, shape, elements=st.floats(-100, 100) | st.sampled_from([-1e9, 1e300])))
    y = data.draw(arrays(float, shape, elements=st.sampled_from([0, 1, np.nan])))
    y[0, 0] = data.draw(st.booleans())
    assume((y == 0).any() or np.nansum(y) < 10)  # true labels with no negative are refused
    z = np.where(np.abs(z) > 100, np.where(y == 1, 1e300, -1e9), z)  # as is a mask that they contradict
    calibrator = Calibrator(curve, logits=True).fit(z, y)
    new = np.tile(np.linspace(-120.1, 120, 50)[:, None], shape[1])
    p = calibrator.predict_proba(new)
    assert ((p > 0) & (p < 1)).all()
    clear = np.abs(p - 0.5) > 1e-12
    assert (calibrator.predict(new) == (p >= 0.5))[clear].all()
    if curve != "joint":
        assert (np.diff(p, axis=0) >= 0).all()
