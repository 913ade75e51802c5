import os

import pytest
import torch

import mlcc
from mlcc.benchmark.datasets.digits import compose
from mlcc.report.evaluation import write_evaluation
from mlcc.training import summary
from tests.training.colours import save_siglip, write_pictures
from tests.training.quick import QUICK


@pytest.fixture(autouse=True)
def _on_the_cpu(request, monkeypatch):
    """The bounds are those of a CPU, and macOS runners report a GPU. Wider fixtures name their device."""
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setattr(torch.accelerator, "is_available", lambda: False)


@pytest.fixture(scope="session")
def digits(tmp_path_factory):
    """A folder with train.csv and test.csv."""
    return compose(tmp_path_factory.mktemp("digits"), 120, 21)[0].parent


@pytest.fixture(scope="session")
def trained(digits, tmp_path_factory, _own_feature_cache):
    """A small run of any head, trained once for all tests. Copy it before changing it."""
    runs, cache = {}, os.environ["MLCC_CACHE"]

    def run_of(model="ssgrl", method="dclr"):
        if (model, method) not in runs:
            out = tmp_path_factory.mktemp("runs") / model
            with pytest.MonkeyPatch.context() as patch:  # undo what the test that asks first has patched
                patch.setenv("MLCC_CACHE", cache)
                patch.setattr(summary, "write_evaluation", write_evaluation)
                runs[model, method] = mlcc.train(
                    digits / "train.csv", out, model=model, method=method, device="cpu", **QUICK
                )
        return runs[model, method]

    return run_of


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    """A folder with a tiny `siglip`, and the pictures and tables `photos` and `test`."""
    folder = tmp_path_factory.mktemp("colours")
    save_siglip(folder / "siglip")
    write_pictures(folder, "photos", 80, seed=0)
    write_pictures(folder, "test", 60, seed=1)
    return folder
