"""What all loading of pretrained weights shares."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch.overrides import TorchFunctionMode

from mlcc.errors import InputError, first_line, is_out_of_memory


def quiet_transformers() -> Any:
    """The transformers module, imported late since that takes seconds."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


@contextmanager
def loading(kind: str, name: str) -> Iterator[None]:
    """Turn any failure to load a model into an `InputError`.

    Hub clients raise errors of many unrelated types, and all mean the same to the user.
    """
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error) or isinstance(error, ModuleNotFoundError):
            raise
        if isinstance(error, InputError):
            raise InputError(f"The {kind} {name!r} cannot be used: {error}.") from error
        raise InputError(
            f"The {kind} {name!r} could not be loaded: {first_line(error)}\n"
            "Check the name and the network, or give the path of a folder that holds the model."
        ) from error


def reads_text_alone(config: Any) -> bool:
    model = quiet_transformers().MODEL_MAPPING.get(type(config), None)
    return getattr(model, "main_input_name", None) == "input_ids" and not hasattr(config, "vision_config")


def without_pooler(config: Any) -> dict[str, bool]:
    """Return the keywords that leave out the optional pooling layer.

    Checkpoints often lack it, and it would then be random.
    """
    model_class = quiet_transformers().MODEL_MAPPING[type(config)]
    optional = "add_pooling_layer" in inspect.signature(model_class).parameters
    return {"add_pooling_layer": False} if optional else {}


def without_code_references(config: dict[str, Any]) -> dict[str, Any]:
    """Drop the keys through which a config could name code for transformers to fetch and run."""
    return {
        key: without_code_references(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if "implementation" not in key and key != "auto_map"
    }


class SkipRandomInit(TorchFunctionMode):
    """Modules built under it start at zero. Drawing weights that are about to be replaced takes seconds."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("normal_", "uniform_", "kaiming_uniform_"):
            tensor = args[0] if args else kwargs["tensor"]
            tensor.data.zero_()
            return tensor
        return func(*args, **(kwargs or {}))
