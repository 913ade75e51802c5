"""What other people's training loops do to a loss. Each must work, or say what is wrong."""

import copy
import runpy
from functools import partial
from pathlib import Path

import lightning
import pytest
import torch
from sklearn.metrics import average_precision_score
from torch import nn
from transformers import BertConfig, BertModel

from mlcc import InputError
from mlcc.nn import DCLRLoss, Loss, create_loss, create_model
from mlcc.nn.losses import label_check

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def batches():
    torch.manual_seed(0)
    return [
        (torch.randn(8, 5, requires_grad=True), (torch.rand(8, 5) < 0.4).float(), torch.randn(8, 5, 6))
        for _ in range(40)
    ]


def assert_same_state(one, other):
    torch.testing.assert_close(one.state_dict(), other.state_dict(), rtol=0, atol=0)


def test_off_the_host_a_bad_label_gives_nan_at_once_and_an_error_at_the_next_look(monkeypatch):
    monkeypatch.setattr(label_check, "is_on_host", lambda _: False)
    loss, z = create_loss("nll"), torch.zeros(1, 2, requires_grad=True)
    for _ in range(512):
        loss(z, torch.ones(1, 2))
    value = loss(z, torch.tensor([[1, 255]]))
    assert value.isnan()
    assert torch.autograd.grad(value, z)[0].tolist() == [[-0.5, 0]]
    assert all(loss(z, torch.ones(1, 2)).isfinite() for _ in range(254))
    with pytest.raises(InputError, match="An earlier batch"):
        loss(z, torch.ones(1, 2))


def test_the_check_of_labels_breaks_neither_a_compiled_graph_nor_vmap(batches):
    loss, (z, y, _) = create_loss("ls"), batches[0]
    compiled = torch.compile(loss, backend="eager", fullgraph=True)
    assert compiled(z, y) == loss(z, y)
    assert compiled(z, y - 1).isnan()
    torch.testing.assert_close(torch.vmap(loss)(z[:, None], y[:, None]).mean(), loss(z, y))


def test_a_model_takes_minus_100_as_unknown_for_its_biases_and_its_graph():
    y = torch.tensor([[1, 1], [1, -100], [0, -100], [1, 0]])
    head = create_model("ssgrl", 2, backbone="tiny", width=8, y_true=y).head
    assert head.graph[0, 1] == 0.5
    assert head.classifier.bias[1] == 0
    with pytest.raises(InputError, match="has -1"):
        create_model("linear", 2, backbone="tiny", y_true=y.clamp(min=-1))


class Holder(BertModel):
    def __init__(self, config, make):
        super().__init__(config)
        self.criterion = make()


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    sizes = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    BertModel(BertConfig(vocab_size=4, **sizes)).save_pretrained(folder := tmp_path_factory.mktemp("bert"))
    return folder


def loaded(checkpoint, make):
    """What the checkpoint lacks is arbitrary, and so could be this."""
    model = Holder.from_pretrained(checkpoint, make)
    for tensor in (*model.criterion.parameters(), *model.criterion.buffers()):
        tensor.data.fill_(torch.nan if tensor.is_floating_point() else 77)
    return model.train()


def test_from_pretrained_starts_dclr_afresh_and_then_brings_it_back(checkpoint, batches, tmp_path):
    model, plain = loaded(checkpoint, lambda: DCLRLoss(5, 6, 12)), DCLRLoss(5, 6, 12)
    assert not model.criterion.label_correlations().any()
    assert 0.1 < model.criterion.projection[0].weight.std() < 0.4
    plain.projection.load_state_dict(model.criterion.projection.state_dict())
    assert all(model.criterion(*each) == plain(*each) for each in batches[:6])
    model.save_pretrained(tmp_path)
    again = Holder.from_pretrained(tmp_path, lambda: DCLRLoss(5, 6, 12)).train()
    assert all(again.criterion(*each) == plain(*each) for each in batches[6:12])
    assert_same_state(again.criterion, plain)


def test_from_pretrained_leaves_no_other_loss_with_arbitrary_state(checkpoint, batches):
    def dwbl():
        return create_loss("dwbl", counts=[9, 3, 1, 5, 2])

    class Scaled(Loss):
        def __init__(self):
            super().__init__()
            self.scale = nn.Parameter(torch.ones(1))

    assert loaded(checkpoint, dwbl).criterion(*batches[0]) == dwbl()(*batches[0])
    with pytest.raises(InputError, match="Scaled was built with no values"):
        loaded(checkpoint, Scaled).criterion(*batches[0])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_cast_to_16_bits_leaves_the_sums_true(batches, dtype):
    loss = DCLRLoss(5, 6, 40, bank_size=7)
    for each in batches[:15]:
        loss(*each)
    loss.to(dtype).eval()
    with torch.inference_mode():  # as Lightning validates before it trains
        loss(*batches[0])
    for z, y, features in batches[15:]:
        loss.train()(z.to(dtype), y.to(dtype), features.to(dtype)).backward()
        loss.zero_grad()
    assert loss.bank.sums.dtype == torch.float32
    torch.testing.assert_close(loss.bank.sums, loss.bank.entries.sum(1))


def test_features_that_overflowed_are_not_remembered(batches):
    loss, (z, y, features) = DCLRLoss(5, 6, 8), batches[0]
    loss(z, y, features * torch.inf)
    assert not loss.bank.sizes.any()
    for each in batches[1:8]:
        loss(*each)
    torch.testing.assert_close(loss.label_correlations().sum(1), torch.ones(5))


def test_going_past_total_steps_is_named_once(batches, capsys):
    loss = DCLRLoss(5, 6, 8, contrastive=0)
    for step, each in enumerate(batches[:11]):
        loss(*each)
        assert ("total_steps=8" in capsys.readouterr().err) == (step == 8)


def test_a_run_that_ended_in_its_warm_up_has_no_targets_to_give(batches):
    loss = DCLRLoss(5, 6, 20)
    for each in batches[:5]:
        loss(*each)
    with pytest.raises(InputError, match="it needs 6"):
        loss.soft_targets(*batches[0][1:])
    loss(*batches[5])
    assert loss.soft_targets(torch.eye(5), batches[0][2][:5]).sum(1).tolist() == pytest.approx([1] * 5)


def test_training_in_eval_mode_stops_and_a_few_gradients_do_not(batches):
    loss = DCLRLoss(5, 6, 2).eval()
    for each in batches[:32]:
        loss(*each).backward()
    with pytest.raises(InputError, match="call train"):
        loss(*batches[32]).backward()
    for each in batches[:2]:
        loss.train()(*each).backward()
    for each in batches:  # the run is over, so these cannot be its training
        loss.eval()(*each).backward()
    assert loss.step == 2


def test_validation_in_training_mode_is_not_remembered(batches, capsys):
    loss = DCLRLoss(5, 6, 8)
    with torch.no_grad():  # a loop that only fills the memories
        loss(*batches[0])
    loss(*batches[1])
    before = copy.deepcopy(loss)
    with torch.no_grad():
        assert loss(*batches[2]) == before.eval()(*batches[2])
    assert_same_state(loss, before)
    assert loss.step == 2
    assert "gradients off" in capsys.readouterr().err


def test_parameters_that_the_optimiser_lacks_stop_the_run(batches):
    def train(loss, parameters):
        optimizer = torch.optim.AdamW([batches[0][0], *parameters], fused=True)
        for step, each in enumerate(batches, 1):
            loss(*each).backward()
            if step % 5 == 0:
                optimizer.step()
                optimizer.zero_grad()
        return loss.step

    with pytest.raises(InputError, match="to the optimiser"):
        train(DCLRLoss(5, 6, 40, prototypes=0), [])
    loss = DCLRLoss(5, 6, 40, prototypes=0)
    assert train(loss, loss.parameters()) == 40
    assert train(DCLRLoss(5, 6, 40, prototypes=0, projection=False), []) == 40


def test_a_replica_of_data_parallel_is_refused(batches):
    replica = DCLRLoss(5, 6, 8, contrastive=0)._replicate_for_data_parallel()
    with pytest.raises(InputError, match="DataParallel"):
        replica(*batches[0])


@pytest.fixture
def example(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The examples take any GPU, and these tests go on with their models on the CPU.
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    monkeypatch.setattr("lightning.Trainer", partial(lightning.Trainer, accelerator="cpu"))

    def run(name):
        names = runpy.run_path(str(EXAMPLES / f"{name}.py"))
        dclr = names.get("dclr") or names["model"].dclr
        assert dclr.step == dclr.total_steps
        assert dclr.prototypes.sizes.all()
        assert "Warning: DCLR" not in capsys.readouterr().err
        return names

    return run


def test_the_torch_loop_reports_its_last_epoch(example):
    names = example("torch_loop")
    logits = names["model"](names["X"][2000:]).detach()
    assert names["result"].rows == 1000
    assert names["result"].map == pytest.approx(average_precision_score(names["y"][2000:], logits), abs=1e-4)
    assert names["result"].map > 0.7


def test_the_lightning_module_learns_and_its_checkpoint_holds_dclr(example):
    names = example("lightning_module")
    assert names["result"].map > 0.7
    names["trainer"].save_checkpoint("last.ckpt")
    assert_same_state(names["Tagger"].load_from_checkpoint("last.ckpt").dclr, names["model"].dclr)


def test_the_hugging_face_trainer_learns_and_reports_its_metrics(example):
    names = example("huggingface_trainer")
    logits = names["model"](names["texts"][600:])["logits"].detach()
    y = torch.stack([row["labels"] for row in names["validation"]])
    assert names["metrics"]["eval_map"] == pytest.approx(average_precision_score(y, logits), abs=1e-3)
    assert names["metrics"]["eval_map"] > 0.7
