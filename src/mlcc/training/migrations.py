"""The configs of earlier run formats, turned into today's as they are read. The weights need no change."""

from typing import Any

from mlcc.training.settings import IMPLIED_IN_FORMAT_1, IMPLIED_IN_FORMAT_2, passive_as_nll

FORMAT_VERSION = 3


def migrated(config: dict[str, Any]) -> dict[str, Any]:
    for version, step in ((1, _from_1), (2, _from_2)):
        if config["format_version"] == version:
            config = step(config) | {"format_version": version + 1}
    return config


def _from_1(config: dict[str, Any]) -> dict[str, Any]:
    return config | {"settings": IMPLIED_IN_FORMAT_1 | config["settings"]}


def _from_2(config: dict[str, Any]) -> dict[str, Any]:
    """Format 2 had one way to decode images, and called plain cross-entropy a passive DCLR."""
    settings = IMPLIED_IN_FORMAT_2 | {"learn_correlations": False} | config["settings"]
    preprocessing = config["preprocessing"]
    if not config["architecture"]["wiring"]["student"]:
        settings = passive_as_nll(settings)
    if "image_size" in preprocessing:
        preprocessing = preprocessing | {"decoding": 1}
    return config | {"settings": settings, "preprocessing": preprocessing}
