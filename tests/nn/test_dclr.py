import copy
from itertools import combinations

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from mlcc import InputError
from mlcc.nn import DCLRLoss, create_loss
from mlcc.nn.dclr.memory import InstanceBank, Level, Prototypes, find_positives
from mlcc.nn.dclr.method import contrastive_loss, level_targets
from mlcc.nn.dclr.pairs import PairedBatch
from tests.nn.plain import full_product_targets


def batch(rows=8, labels=5, dim=6, unknown=0.0):
    y = (torch.rand(rows, labels) < 0.4).float()
    y[torch.rand(rows, labels) < unknown] = torch.nan
    return torch.randn(rows, labels), y, torch.randn(rows, labels, dim)


def test_check_value_of_the_soft_targets():
    level = Level(torch.eye(4), torch.ones(4), tau=10)  # so a feature's entries are its similarities
    y = torch.tensor([[1.0, 1, 0, 0]])
    similarities = torch.tensor([[9, 0.5, 0.3, 0.1], [0.2, 9, 0.2, 0.4]])
    targets = level_targets(similarities, find_positives(y == 1), y, y >= 0, level, 0.05)
    assert targets[0].tolist() == pytest.approx([0.95, 0.95, 0.011191, 0.040143], abs=1e-6)


@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(1, 5), st.integers(1, 6), st.booleans())
def test_bank_is_a_queue_and_its_targets_equal_the_full_product(seed, rows, labels, capacity, padded):
    torch.manual_seed(seed)
    bank, queues = InstanceBank(labels, 6, capacity), [[] for _ in range(labels)]
    for _ in range(4):
        _, y, features = batch(rows, labels, unknown=0.2)
        units, at = F.normalize(features, dim=-1), find_positives(y == 1, padded)
        bank.add(units[at.images, at.labels], at)
        for image, label in (y == 1).nonzero():
            queues[label] = [*queues[label], units[image, label]][-capacity:]
        stored = torch.stack([torch.stack(q + [torch.zeros(6)] * (capacity - len(q))) for q in queues])
        level = Level(bank.sums, bank.sizes, tau=10)
        fast = level_targets(units[at.images, at.labels], at, y.nan_to_num(0), ~y.isnan(), level, 0.05)
        torch.testing.assert_close(fast, full_product_targets(units, y, stored, stored.any(-1)))


def test_the_loss_is_the_mean_of_two_cross_entropies_against_the_full_products():
    torch.manual_seed(0)
    loss = DCLRLoss(5, 6, 8, contrastive=0, bank_size=7, prototypes=3, prototype_tau=3)
    for _ in range(6):
        z, y, features = batch()
        value = loss(z, y, features)
    levels = [(loss.bank.entries[:, :7], 10), (loss.prototypes.centres, 3)]
    units = F.normalize(features, dim=-1)
    targets = [full_product_targets(units, y, stored, stored.any(-1), tau) for stored, tau in levels]
    torch.testing.assert_close(value, sum(0.5 * F.binary_cross_entropy_with_logits(z, t) for t in targets))
    torch.testing.assert_close(loss.soft_targets(y, features), sum(targets) / 2)
    assert not list(loss.parameters())
    explained = loss.explain_targets(y, features)
    for name, expected in zip(("instance", "prototype"), targets, strict=True):
        correlations, own_targets = explained[name]
        torch.testing.assert_close(own_targets, expected)
        received = 0.05 * torch.einsum("bk,bkj->bj", y, correlations)
        torch.testing.assert_close(received[y == 0], expected[y == 0])


@pytest.mark.parametrize("options", [{}, {"contrastive": 0}, {"tau": 300.0}], ids=str)
@pytest.mark.parametrize("labels", [2, 7])
def test_a_pooled_vector_is_the_feature_of_every_label(labels, options):
    torch.manual_seed(0)
    one = DCLRLoss(labels, 6, 8, **options)
    each = copy.deepcopy(one)
    for _ in range(8):
        (z, y, _), pooled = batch(4, labels, unknown=0.2), torch.randn(4, 6, requires_grad=True)
        repeated = pooled[:, None].repeat(1, labels, 1)
        torch.testing.assert_close(one(z, y, pooled), each(z, y, repeated))
        if one.step > one.warmup_steps:
            torch.testing.assert_close(
                one.soft_targets(y, pooled), each.soft_targets(y, repeated), equal_nan=True
            )


def test_warm_up_is_label_smoothing_and_prototypes_come_at_its_end():
    torch.manual_seed(0)
    loss, smoothing = DCLRLoss(5, 6, 12, contrastive=0), create_loss("ls")
    fitted_at, centres = [], loss.prototypes.centres.clone()
    for step in range(19):
        z, y, features = batch()
        assert (loss(z, y, features) == smoothing(z, y)) == (step < 3)
        if not centres.equal(loss.prototypes.centres):
            fitted_at.append(step)
            centres = loss.prototypes.centres.clone()
    assert fitted_at == [3, 6, 9, 11, 15, 18]  # a run that goes past its total_steps keeps the pace


@pytest.mark.parametrize("padded", [False, True])
def test_prototypes_find_clusters_and_outlast_a_label_with_no_new_feature(padded):
    prototypes, generator = Prototypes(2, 3, 2), torch.Generator().manual_seed(0)

    def add(units, y):
        at = find_positives(y, padded)
        prototypes.add(units[at.images], at, generator)

    for axis in (0, 1):  # a uniform sample has both the early and the late features
        for _ in range(10):
            add(torch.eye(3)[axis].expand(50, 3), torch.tensor([[True, False]] * 50))
    assert 70 < prototypes.reservoir[0, :-1, 0].sum() < 130
    prototypes.refit(0)
    add(torch.eye(3)[2:], torch.tensor([[False, True]]))
    prototypes.refit(0)
    assert prototypes.sizes.tolist() == [2, 1]
    torch.testing.assert_close(prototypes.sums, torch.tensor([[1.0, 1, 0], [0, 0, 1]]))


@given(st.integers(0, 10**6))
def test_contrastive_loss_equals_a_loop_over_pairs_where_all_are_drawn(seed):
    torch.manual_seed(seed)
    y = torch.tensor([[1.0, 1], [1, 1], [1, 0], [1, 0], [0, torch.nan]])  # 7 attract, 8 and 1 repel
    units = F.normalize(torch.randn(5, 2, 4), dim=-1)
    groups = {0: [], 1: [], 2: []}
    for label in range(2):
        for i, j in combinations(range(5), 2):
            groups.get((y[i, label] + y[j, label]).item(), []).append(units[i, label] @ units[j, label])
    terms = [1 - cosine for cosine in groups[2]]
    for cosines in (groups[0], groups[1]):
        terms += [1 + cosine for cosine in cosines + sorted(cosines)[-len(groups[2]) :]]
    value = contrastive_loss(PairedBatch(units, y.nan_to_num(0), ~y.isnan(), torch.Generator()))
    torch.testing.assert_close(value, torch.stack(terms).mean())


def test_contrastive_loss_balances_its_pairs():
    y, units = torch.zeros(20, 1), torch.ones(20, 1, 1)  # a pair that repels costs 2, one that attracts 0
    assert contrastive_loss(PairedBatch(units, y, y >= 0, torch.Generator())) == 0
    y[:2] = 1
    assert contrastive_loss(PairedBatch(units, y, y >= 0, torch.Generator())) == pytest.approx(2 * 6 / 7)


@pytest.mark.parametrize("positives", [True, False])
def test_only_the_contrastive_loss_moves_the_projection(positives):
    torch.manual_seed(0)
    loss, (z, y, features) = DCLRLoss(5, 6, 4, warmup=0), batch()
    if not positives:
        y = torch.eye(8, 5)  # no two images share a label, so only the cross-entropy is left
    before = copy.deepcopy(loss.projection.state_dict())
    loss(z.requires_grad_(), y, features).backward()
    torch.optim.SGD(loss.parameters(), 1.0).step()
    assert all(before[k].equal(v) != positives for k, v in loss.projection.state_dict().items())


def test_a_look_alike_gets_a_larger_target_than_an_unrelated_label():
    torch.manual_seed(0)
    looks = torch.randn(4, 16)
    looks[1] = looks[0] + 0.3 * torch.randn(16)
    loss = DCLRLoss(4, 16, 20)
    for _ in range(20):
        z, y, noise = batch(8, 4, 16)
        loss(z, y, looks + 0.2 * noise)
    targets = loss.soft_targets(torch.tensor([[1.0, 0, 0, 0]]), looks[None])[0]
    assert targets[1] > 2 * targets[2:].max()
    assert targets[1:].sum() == pytest.approx(0.05)
    assert loss.label_correlations()[:2].argmax(1).tolist() == [1, 0]


def test_the_state_dict_is_all_that_a_resume_needs_and_eval_leaves_it_alone():
    torch.manual_seed(0)
    batches, first, second = [batch(40) for _ in range(12)], DCLRLoss(5, 6, 12), DCLRLoss(5, 6, 12)
    for each in batches[:5]:
        first(*each)
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    second.eval()(*batches[0])
    second.train()
    assert [first(*each).item() for each in batches[5:]] == [second(*each).item() for each in batches[5:]]


def test_memory_and_targets_never_read_a_value_on_the_host():
    loss = DCLRLoss(5, 6, 100, contrastive=0).to("meta")
    loss.step = 30  # past the warm-up, and between two fits of the prototypes
    z, y, features = (tensor.to("meta") for tensor in batch())
    assert loss(z, y, features).shape == ()
    assert loss.soft_targets(y, features).shape == y.shape


def test_missing_features_are_named():
    with pytest.raises(InputError, match="per-label features"):
        DCLRLoss(5, 6, 4)(*batch()[:2])


@pytest.mark.parametrize("pooled", [False, True])
def test_soft_labels_give_and_receive_in_proportion(pooled):
    torch.manual_seed(0)
    loss, (z, hard, features) = DCLRLoss(5, 6, 1, contrastive=0, prototypes=0), batch(30)
    features = features[:, :1].expand(-1, 5, -1) if pooled else features
    given = features[:, 0] if pooled else features
    y = 0.7 * hard + 0.3 * hard.flip(0)
    value = loss(z, y, given)
    assert loss.bank.sizes.equal(hard.sum(0).long())
    units = F.normalize(features, dim=-1)
    means = torch.stack([units[hard[:, label] == 1, label].mean(0) for label in range(5)])
    spread = (10 * units @ means.T - 1e9 * torch.eye(5)).softmax(-1)
    targets = 0.95 * y + (1 - y) * 0.05 * torch.einsum("bk,bkj->bj", y, spread)
    torch.testing.assert_close(loss.soft_targets(y, given), targets)
    torch.testing.assert_close(value, F.binary_cross_entropy_with_logits(z, targets))
