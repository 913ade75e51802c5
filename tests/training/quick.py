import json

QUICK = {
    "backbone": "tiny",
    "preset": "finetune",
    "image_size": 16,
    "width": 8,
    "epochs": 2,
    "batch_size": 16,
    "out_of_fold": False,
}
WITHOUT_CHANCE = {"preset": "frozen", "model": "linear", "method": "nll", "dropout": 0.0, "epochs": 12}


def config_file(folder, **settings):
    path = folder / "settings.toml"
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in (QUICK | settings).items()))
    return path
