import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mlcc import InputError
from mlcc.nn import create_loss
from mlcc.nn.methods import METHODS, create_loss_for_run

Z = torch.tensor([[2, -1, 0.5, -4], [-3, 7, -2, -0.25]], dtype=torch.float64)
Y = torch.tensor([[1, 0, 0, 0], [0, 1, 1, 0]])
COUNTS = [100, 10, 50, 1]


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("nll", {}, 0.523098),
        ("ls", {}, 0.596535),
        ("fl", {}, 0.420632),
        ("flsd", {}, 0.405289),
        ("dca", {}, 0.599469),
        ("mmce", {}, 0.611854),
        ("mdca", {}, 0.536272),
        ("mbls", {}, 0.535598),
        ("dwbl", {"counts": COUNTS}, 0.763794),
        ("asl", {}, 0.294711),
        ("spa", {}, 0.287524),
        ("dca", {"authors": True}, 0.525559),
        ("mdca", {"authors": True}, 0.524415),
        ("mbls", {"authors": True, "margin": 6}, 0.626223),
    ],
)
def test_check_value(name, options, expected):
    assert create_loss(name, **options)(Z, Y).item() == pytest.approx(expected, abs=1e-6)


@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(1, 7))
def test_mmce_equals_its_kernel_matrix(seed, rows, labels):
    torch.manual_seed(seed)
    z = (4 * torch.randn(rows, labels, dtype=torch.float64)).requires_grad_()
    y = torch.randint(2, z.shape).double()
    y[1:][torch.rand(rows - 1, labels) < 0.3] = torch.nan
    p, truth = z.sigmoid()[~y.isnan()], y[~y.isnan()]
    r = torch.maximum(p, 1 - p)
    e = (((p >= 0.5) == truth).double() - r) / len(r)
    kernel = (-(r[:, None] - r).abs() / 0.4).exp()
    plain = torch.nn.functional.binary_cross_entropy(p, truth) + (e @ kernel @ e + 1e-10).sqrt()
    fast = create_loss("mmce")(z, y)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(torch.autograd.grad(fast, z), torch.autograd.grad(plain, z))


@pytest.mark.parametrize("z", [-3.0, 0.0, 0.7, 2.5])
def test_spa_link_gives_the_probability_at_which_the_logit_is_optimal(z):
    loss, logit = create_loss("spa"), torch.tensor([[z]], dtype=torch.float64, requires_grad=True)
    p = loss.link(logit).sigmoid().item()
    risk = p * loss(logit, torch.ones(1, 1)) + (1 - p) * loss(logit, torch.zeros(1, 1))
    assert torch.autograd.grad(risk, logit)[0].item() == pytest.approx(0, abs=1e-9)


def run(name, z, y, mask=None, **options):
    """The loss and its gradient, from a fresh loss."""
    torch.manual_seed(0)
    options |= {"warmup": 0.0} if name == "dclr" else {}
    facts = {"counts": COUNTS[: z.shape[1]], "num_labels": z.shape[1], "feature_dim": 6, "total_steps": 8}
    loss = create_loss_for_run(name, options, **facts).to(z.device)
    z = z.clone().requires_grad_()
    value = loss(z, y, torch.randn(*z.shape, 6, device=z.device), mask=mask)
    return value, torch.autograd.grad(value, z)[0]


@pytest.mark.parametrize("name", METHODS)
class TestEveryLoss:
    def test_a_step_down_the_gradient_lowers_it(self, name):
        value, gradient = run(name, Z, Y)
        assert run(name, Z - 0.1 * gradient, Y)[0] < value

    def test_unknown_entries_take_no_part(self, name):
        y = Y.double()
        y[0, 2] = y[1, 1] = torch.nan
        value, gradient = run(name, Z, y)
        assert run(name, torch.where(y.isnan(), 50, Z), y)[0].item() == pytest.approx(value.item())
        assert not gradient[y.isnan()].any()

    def test_masked_entries_get_no_gradient(self, name):
        mask = torch.tensor([[1, 0, 1, 1], [1, 1, 0, 1]]).bool()
        assert ((run(name, Z, Y, mask)[1] != 0) & ~mask).sum() == 0

    def test_no_known_entry_gives_zero(self, name):
        value, gradient = run(name, Z, torch.full_like(Z, torch.nan))
        assert value == 0
        assert not gradient.any()

    @pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
    @pytest.mark.parametrize("y", [Y, 0 * Y, 0 * Y + 1, Y[:1], Y[:, :1]], ids=str)
    def test_extreme_logits_and_labels_stay_finite(self, name, dtype, y):
        z = torch.tensor([[100, -100, 100, 0], [100, -100, 100, -100]], dtype=dtype)
        value, gradient = run(name, z[: len(y), : y.shape[1]], y)
        assert value.dtype == torch.float32
        assert math.isfinite(value.item())
        assert gradient.isfinite().all()

    def test_shapes_must_agree(self, name):
        with pytest.raises(InputError, match="B × C"):
            run(name, Z, Y[:, :1])


@pytest.mark.parametrize("name", [name for name in METHODS if name != "dclr"])
def test_a_loss_never_reads_a_value_on_the_host(name):
    """A meta tensor has no values, so whatever would make a GPU wait raises here."""
    assert run(name, Z.float().to("meta"), Y.to("meta"))[1].shape == Z.shape


def test_slips_are_named():
    with pytest.raises(InputError, match="Did you mean 'mbls'"):
        create_loss("mbsl")
    with pytest.raises(InputError, match="Did you mean 'alpha'"):
        create_loss("ls", alfa=0.1)
    with pytest.raises(InputError, match="counts="):
        create_loss("dwbl")
