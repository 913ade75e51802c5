import pytest
import torch

from mlcc.nn.encoders.images import create_backbone
from mlcc.nn.heads import HEADS
from mlcc.nn.methods import METHODS
from mlcc.training.settings import resolve
from mlcc.training.task import Wiring, build_task, needs_teacher


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", HEADS)
def test_every_head_takes_every_method_with_most_labels_unknown(model, method):
    torch.manual_seed(0)
    y = torch.where(torch.rand(12, 6) < 0.25, torch.randint(2, (12, 6)), torch.nan)
    y[0], y[:, 0] = torch.nan, torch.nan

    def task_of(model):
        settings = resolve({"model": model, "method": method, "backbone": "tiny", "width": 8})
        wiring = Wiring(None, None, student=needs_teacher(settings))
        task = build_task(settings, wiring, create_backbone("tiny", image_size=8), y, None, steps=1)
        if wiring.student:
            task.teacher = task_of("ssgrl")
            task.teacher(torch.rand(12, 3, 8, 8), y)  # its one step of training
        return task

    task = task_of(model).train()
    loss = task(torch.rand(12, 3, 8, 8), y)
    loss.backward()
    gradients = torch.cat([p.grad.flatten() for p in task.model.head.parameters() if p.grad is not None])
    assert loss > 0
    assert gradients.isfinite().all()
    assert gradients.any()
