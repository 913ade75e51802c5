"""Each family of text models is read as transformers itself reads it, or is refused."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load, load_file, save, save_file

from mlcc import InputError
from mlcc.nn.encoders import rebuild_encoder
from mlcc.nn.encoders.hub_texts import load_text_encoder
from mlcc.nn.encoders.images import create_backbone
from mlcc.nn.pretrained import quiet_transformers
from tests.training.words import save_text_model

TEXTS = ["the cat saw a dog near the old red tree", "owl", "a [PAD] dog", "cat and owl " * 20]


def opened(name, max_tokens=None, prefix=None):
    return load_text_encoder(str(name), pretrained=True, max_tokens=max_tokens, prefix=prefix).eval()


@pytest.mark.parametrize("family", ["bert", "roberta", "gpt2", "t5", "bart"])
@torch.no_grad()
def test_a_stored_encoder_gives_each_text_what_transformers_gives_it_alone(family, tmp_path):
    transformers, first = quiet_transformers(), opened(save_text_model(tmp_path, family))
    assert first.max_tokens == (512 if family == "t5" else 24)
    encoder = rebuild_encoder(*json.loads(json.dumps([first.architecture(), first.preprocessing()]))).eval()
    encoder.load_state_dict(load(save(first.state_dict())))
    features = encoder(encoder.batch([encoder.read(text) for text in [*TEXTS, ""] * 3]))
    assert features.pooled.isfinite().all()

    tokenizer, model = (
        auto.from_pretrained(tmp_path) for auto in (transformers.AutoTokenizer, transformers.AutoModel)
    )
    model = model.get_encoder() if family in ("t5", "bart") else model
    for text, cells, pooled, mask in zip(TEXTS, *features, strict=False):
        ids = tokenizer(text, truncation=True, max_length=first.max_tokens, return_tensors="pt").input_ids
        expected = model(input_ids=ids).last_hidden_state[0]
        torch.testing.assert_close(cells[mask], expected, atol=1e-5, rtol=1e-4)
        torch.testing.assert_close(pooled, expected.mean(0), atol=1e-5, rtol=1e-4)


def test_parts_of_like_length_save_padding_and_keep_the_gradients(tmp_path):
    encoder, shapes = opened(save_text_model(tmp_path)), []
    encoder.net.register_forward_pre_hook(
        lambda _, __, given: shapes.append(given["input_ids"].shape), with_kwargs=True
    )
    rows, weight = (
        [encoder.read(text) for text in ["owl", TEXTS[3]] * 4],
        encoder.net.embeddings.LayerNorm.weight,
    )
    together = torch.autograd.grad(encoder(encoder.batch(rows)).pooled[:, 0].sum(), weight)
    assert shapes == [(4, 3), (4, 24)]
    alone = torch.autograd.grad(sum(encoder(row[None]).pooled[0, 0] for row in rows), weight)
    torch.testing.assert_close(together, alone, atol=1e-5, rtol=1e-4)


def test_long_texts_are_counted_and_e5_gets_its_prefix(tmp_path, capsys):
    folder = save_text_model(tmp_path / "e5-small-v2")
    encoder, plain = opened(folder, max_tokens=8), opened(folder, max_tokens=8, prefix="")
    assert torch.equal(encoder.read("cat"), plain.read("query: cat"))
    assert encoder.fingerprint() != plain.fingerprint()
    plain.check(["cat " * 6, "cat " * 7, "owl", "a " * 5000])
    assert "first 8 tokens (the setting max_tokens): 2 of 4." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda tokens: tokens[0]),
        ({"pooling_mode_lasttoken": True}, lambda tokens: tokens[-1]),
        ({"pooling_mode": "max"}, lambda tokens: tokens.amax(0)),
    ],
)
@torch.no_grad()
def test_a_sentence_encoder_is_read_as_its_own_files_say(stated, expected, tmp_path):
    plain = opened(save_text_model(tmp_path), max_tokens=12, prefix="the ")
    (tmp_path / "1_Pooling").mkdir()
    for name, content in {
        "1_Pooling/config.json": stated,
        "sentence_bert_config.json": {"max_seq_length": 12},
        "config_sentence_transformers.json": {"prompts": {"q": "the "}, "default_prompt_name": "q"},
    }.items():
        (tmp_path / name).write_text(json.dumps(content))
    encoder = opened(tmp_path)
    pooled = encoder(encoder.batch([encoder.read(text) for text in TEXTS])).pooled
    for text, own in zip(TEXTS, pooled, strict=True):
        torch.testing.assert_close(
            own, expected(plain(plain.read(text)[None]).cells[0]), atol=1e-5, rtol=1e-4
        )
    assert encoder.fingerprint() != plain.fingerprint()
    assert opened(tmp_path, max_tokens=20).max_tokens == 20


def test_what_cannot_be_right_is_refused(tmp_path):
    bert = Path(save_text_model(tmp_path / "bert"))
    quiet_transformers().ViTConfig().save_pretrained(tmp_path / "vit")
    quiet_transformers().SiglipConfig().save_pretrained(tmp_path / "siglip")
    for name in ("tiny", "resnet50", "hf-hub:timm/resnet18.a1_in1k", tmp_path / "vit", tmp_path / "siglip"):
        with pytest.raises(InputError, match="no text encoder"):
            opened(name)
    with pytest.raises(InputError, match="with text="):
        create_backbone(str(bert))
    with pytest.raises(InputError, match="at most 24 tokens"):
        opened(bert, max_tokens=25)
    with pytest.raises(InputError, match="change with its padding"):
        opened(save_text_model(tmp_path / "convbert", "convbert"))
    for file in bert.glob("token*"):
        file.unlink()
    with pytest.raises(InputError, match="tokenizer"):
        opened(bert)
    weights = load_file(bert / "model.safetensors")
    save_file(
        {key: weights[key].clone() for key in weights if "query" not in key},
        bert / "model.safetensors",
        {"format": "pt"},
    )
    with pytest.raises(InputError, match="would be left random"):
        opened(bert)
