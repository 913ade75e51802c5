"""The configs of older runs and the records of older benchmark folders. Weights need no change."""

from typing import Any

Settings = dict[str, Any]

# Format 2 had no setting for this.
_FORMAT_2: Settings = {"image_decoding": 1}
# Format 1 had none for these. In format 2, `defaults = 1` stood for them.
_FORMAT_1 = _FORMAT_2 | {"engine": "torch", "stratify": True, "regions": False, "drop_unlabelled": False}
_FIRST_BACKBONE = "google/siglip-base-patch16-224"


def migrated_config(config: dict[str, Any]) -> dict[str, Any]:
    for version, step in ((1, _config_from_1), (2, _config_from_2)):
        if config["format_version"] == version:
            config = step(config) | {"format_version": version + 1}
    return config


def _config_from_1(config: dict[str, Any]) -> dict[str, Any]:
    return config | {"settings": config["settings"] | {"defaults": 1}}


def _config_from_2(config: dict[str, Any]) -> dict[str, Any]:
    added: Settings = _FORMAT_2 | {"regions": True, "drop_unlabelled": True, "learn_correlations": False}
    settings, preprocessing = added | _spelled_out(config["settings"]), config["preprocessing"]
    # Plain cross-entropy was called a passive DCLR.
    options = dict(settings["options"])
    is_passive = settings["method"] == "dclr" and options.pop("passive", False)
    if is_passive and not config["architecture"]["wiring"]["student"]:
        settings |= {"method": "nll", "learn_correlations": True, "options": options}
    if "image_size" in preprocessing:
        preprocessing = preprocessing | {"decoding": 1}
    return {"calibrated_in_training": True} | config | {"settings": settings, "preprocessing": preprocessing}


def settings_in_folder(given: Settings, folder_version: int) -> Settings:
    """A grid's settings for a run in a benchmark folder. New runs there are made as its old ones were."""
    if folder_version == 1:
        return _with_first_defaults(given)
    return _FORMAT_2 | given if folder_version == 2 else given


def migrated_recipe(made_from: dict[str, Any]) -> dict[str, Any]:
    """What a benchmark's cell, and its teacher, were made from."""
    return made_from | {
        "candidates": list(map(_spelled_out, made_from["candidates"])),
        "teacher": made_from["teacher"] and migrated_recipe(made_from["teacher"]),
    }


def _spelled_out(settings: Settings) -> Settings:
    explicit = {key: value for key, value in settings.items() if key != "defaults"}
    return _with_first_defaults(explicit) if settings.get("defaults") == 1 else explicit


def _with_first_defaults(given: Settings) -> Settings:
    takes_default_backbone = (
        given.get("preset", "frozen") == "frozen" and given.get("inputs", "images") == "images"
    )
    return _FORMAT_1 | ({"backbone": _FIRST_BACKBONE} if takes_default_backbone else {}) | given
