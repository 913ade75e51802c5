import copy

import pytest
import torch
from torch.autograd.graph import saved_tensors_hooks

import mlcc
from mlcc.benchmark.datasets.digits import compose
from mlcc.nn import DCLRLoss, create_model
from mlcc.nn.checkpointing import checkpoint_activations
from tests.training.quick import QUICK


def one_step(model):
    """The loss, the gradients and the state after it, and the bytes that were kept for the backward pass."""
    torch.manual_seed(1)
    pixels, y, kept = torch.rand(6, 3, 64, 64), (torch.rand(6, 3) < 0.5).float(), {}
    loss, weights = DCLRLoss(3, 8, 4, warmup=0), {weight.data_ptr() for weight in model.parameters()}

    def keep(tensor):
        if tensor.data_ptr() not in weights:
            kept[tensor.data_ptr()] = tensor.nbytes
        return tensor

    with saved_tensors_hooks(keep, lambda tensor: tensor):
        output = model.train()(pixels)
    value = loss(output.logits, y, output.features)
    value.backward()
    gradients = [weight.grad for weight in (*model.parameters(), *loss.parameters())]
    return (value, gradients, model.state_dict(), loss.state_dict()), sum(kept.values())


@pytest.mark.parametrize("backbone", ["test_resnet", "test_efficientnet", "test_convnext", "test_vit"])
def test_checkpointing_keeps_less_and_changes_no_value_gradient_or_statistic(backbone):
    torch.manual_seed(0)
    plain = create_model("ssgrl", 3, backbone=backbone, pretrained=False, image_size=64, width=8, dropout=0.2)
    checkpointed = copy.deepcopy(plain)
    checkpoint_activations(checkpointed)
    (expected, all_bytes), (found, kept_bytes) = one_step(plain), one_step(checkpointed)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert kept_bytes < 0.8 * all_bytes


def test_the_setting_gives_the_very_same_run_with_more_passes(tmp_path):
    data, passes = compose(tmp_path, 20, 1)[0], {False: 0, True: 0}
    settings = QUICK | {"backbone": "test_resnet", "pretrained": False, "image_size": 64, "epochs": 1}
    for on in passes:

        def count(module, _, on=on):
            passes[on] += isinstance(module, torch.nn.BatchNorm2d)

        with torch.nn.modules.module.register_module_forward_pre_hook(count):
            mlcc.train(data, tmp_path / str(on), activation_checkpointing=on, device="cpu", **settings)
    assert passes[True] > passes[False]
    assert len({(tmp_path / str(on) / "model.safetensors").read_bytes() for on in passes}) == 1
