"""Loads text encoders from transformers, and refuses those that would give wrong features."""

import json
import re
from pathlib import Path
from typing import Any

import torch

from mlcc.console import note
from mlcc.errors import InputError, first_line, is_out_of_memory, listed
from mlcc.nn.encoders.texts import Pooling, TextEncoder, auto_class, encoding_part
from mlcc.nn.encoders.timm_trunk import timm_source
from mlcc.nn.pretrained import SkipRandomInit, loading, quiet_transformers, reads_text_alone, without_pooler

_DEFAULT_MAX_TOKENS = 512
_E5 = re.compile(r"\be5-(small|base|large)(?!.*instruct)", re.IGNORECASE)
_NOT_TEXT = "it is no text encoder. Leave --backbone out, or name one such as BERT, E5 or T5"
_POOLINGS: dict[str, Pooling] = {"cls": "first", "mean": "mean", "max": "max", "lasttoken": "last"}


def load_text_encoder(
    name: str, *, pretrained: bool, max_tokens: int | None, prefix: str | None, pooling: Pooling | None = None
) -> TextEncoder:
    """Load a Hugging Face model id, or a folder that transformers saved.

    An option that is None is taken from the model's own files for sentence-transformers, where it has them.
    """
    if prefix is None and _E5.search(name):
        prefix = "query: "
        note(f"Each text starts with {prefix!r}, as E5's authors ask (the setting text_prefix).")
    with loading("backbone", name):
        config = _load_config(name)
        config_fields = json.loads(config.to_json_string(use_diff=False))
        config_fields.pop("_name_or_path", None)
        net = encoding_part(_load_model(name, config, pretrained))
        tokenizer = _load_tokenizer(name, net)
        limit = min(tokenizer.model_max_length, _max_positions(net) or tokenizer.model_max_length)
        if max_tokens and max_tokens > limit:
            raise InputError(f"it reads at most {limit:,} tokens, and max_tokens is {max_tokens:,}")
        own_limit = _settings_file(name, "sentence_bert_config.json").get("max_seq_length") or limit
        encoder = TextEncoder(
            config_fields,
            net,
            tokenizer.backend_tokenizer.to_str().encode(),
            max_tokens or min(limit, own_limit, _DEFAULT_MAX_TOKENS),
            _default_prompt(name) if prefix is None else prefix,
            pooling or _default_pooling(name),
        )
        _check_usable(encoder)
    return encoder


def _settings_file(name: str, file: str) -> dict[str, Any]:
    """One of the JSON files that sentence-transformers saves beside a model. Empty where there is none."""
    try:
        path = quiet_transformers().utils.cached_file(name, file)
    except OSError:
        return {}
    return json.loads(Path(path).read_bytes())


def _default_prompt(name: str) -> str:
    settings = _settings_file(name, "config_sentence_transformers.json")
    return (settings.get("prompts") or {}).get(settings.get("default_prompt_name"), "")


def _default_pooling(name: str) -> Pooling:
    settings = _settings_file(name, "1_Pooling/config.json")
    # Older versions have a flag for each mode, such as pooling_mode_cls_token. Newer ones name the mode.
    flagged = [key.split("_")[2] for key, on in settings.items() if key.startswith("pooling_mode_") and on]
    modes = flagged or [str(settings.get("pooling_mode"))]
    return _POOLINGS.get(modes[0], "mean") if len(modes) == 1 else "mean"


def _load_config(name: str) -> Any:
    transformers = quiet_transformers()
    if name == "tiny" or _is_timm(name):
        raise InputError(_NOT_TEXT)
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    if not reads_text_alone(config):
        raise InputError(_NOT_TEXT)
    return config


def _is_timm(name: str) -> bool:
    """A name with no slash may be timm's, as `resnet50`, or the hub's, as `gpt2`."""
    if (source := timm_source(name)) is None:
        return False
    import timm

    return source != name or ":" in source or timm.is_model(name)


def _load_model(name: str, config: Any, pretrained: bool) -> Any:
    options = {"dtype": torch.float32, "trust_remote_code": False, **without_pooler(config)}
    if not pretrained:
        return auto_class(config).from_config(config, **options)
    model, report = auto_class(config).from_pretrained(
        name, config=config, output_loading_info=True, **options
    )
    if missing := sorted(
        key for key in report["missing_keys"] if not key.startswith(("decoder.", "pooler."))
    ):
        raise InputError(f"its weights lack {listed(missing, 3)}, which would be left random")
    return model


def _load_tokenizer(name: str, net: Any) -> Any:
    tokenizer = quiet_transformers().AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError("its tokenizer is Python code with no tokenizer.json, and a run stores no code")
    # Where the files are missing, transformers makes up a tokenizer that knows no word.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise InputError("it has no tokenizer. Save that into the same folder")
    if len(tokenizer) > (rows := net.get_input_embeddings().weight.shape[0]):
        raise InputError(f"its tokenizer has {len(tokenizer):,} tokens, and its weights know {rows:,}")
    return tokenizer


def _max_positions(net: Any) -> int | None:
    """Return how many tokens the position embeddings allow.

    RoBERTa and its kin number positions from after the pad token's id, which leaves fewer.
    """
    positions = getattr(net.config, "max_position_embeddings", None)
    skipped = getattr(getattr(net, "embeddings", None), "padding_idx", None)
    return positions - (0 if skipped is None else skipped + 1) if positions and positions > 0 else None


@torch.no_grad()
def _check_usable(encoder: TextEncoder) -> None:
    """Try now what `predict` will do, so that no run trains to its end and then cannot be opened."""
    try:
        with torch.random.fork_rng(devices=[]), SkipRandomInit():
            rebuilt = TextEncoder.rebuild(
                *json.loads(json.dumps([encoder.architecture(), encoder.preprocessing()]))
            )
        rebuilt.load_state_dict(encoder.state_dict())
        long = rebuilt.read("A few words, and then a few more.")
        short = long[: len(long) // 2 + 1]
        padded = rebuilt.eval()(rebuilt.batch([short, long])).cells[0, : len(short)]
    except Exception as error:  # of any type, from the libraries' constructors
        if is_out_of_memory(error):
            raise
        raise InputError(f"a run could not build it again: {first_line(error)}") from error
    if not torch.allclose(padded, encoder.eval()(short[None]).cells[0], rtol=1e-2, atol=1e-3):
        raise InputError("a text's features change with its padding, so a score would depend on other rows")
