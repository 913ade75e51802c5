"""DCLR in a training loop of one's own. Any model will do that gives a feature for each label."""

import numpy as np
import torch
from sklearn.datasets import load_digits

import mlcc
from mlcc.nn import DCLRLoss, create_model

torch.manual_seed(0)
digits = load_digits()


def two_digit_images(sources, count):
    """Pixels from 0 to 1, and which digits each image holds."""
    pairs = np.random.default_rng(0).choice(sources, (count, 2))
    pixels = torch.zeros(count, 3, 16, 16)
    pixels[:, :, :8, :8] = torch.tensor(digits.images[pairs[:, 0], None] / 16)
    pixels[:, :, 8:, 8:] = torch.tensor(digits.images[pairs[:, 1], None] / 16)
    return pixels, torch.zeros(count, 10).scatter(1, torch.tensor(digits.target[pairs]), 1)


pixels, y = two_digit_images(np.arange(1400), 4000)
test_pixels, test_y = two_digit_images(np.arange(1400, 1797), 500)

model = create_model("attention", 10, backbone="tiny", image_size=16, y_true=y)
batches = list(zip(pixels.split(32), y.split(32), strict=True))
dclr = DCLRLoss(10, model.feature_dim, total_steps=len(batches))
optimizer = torch.optim.AdamW([*model.parameters(), *dclr.parameters()], lr=5e-3)  # DCLR has parameters too

for images, labels in batches:
    output = model(images)
    loss = dclr(output.logits, labels, output.features)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

with torch.no_grad():
    result = mlcc.evaluate(test_y, model.eval()(test_pixels).logits, logits=True)
print(f"mAP {result.map:.3f}, ECE {result.ece:.4f}")
