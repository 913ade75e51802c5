import json
from dataclasses import asdict

import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

from mlcc import InputError
from mlcc.nn.encoders.images import ImageEncoder, check_storable, create_backbone, load_backbone
from mlcc.nn.encoders.spec import BackboneSpec
from mlcc.nn.head_start import embed_names

SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = SMALL | {"image_size": 32, "patch_size": 8}
HUB_CONFIGS = {
    "vit": VISION,
    "dinov2": VISION,
    "clip": {"vision_config": VISION, "text_config": SMALL, "projection_dim": 8},
    "siglip": {"vision_config": VISION, "text_config": SMALL},
    **{
        kind: {"vision_config": VISION, "text_config": SMALL | {"vocab_size": 8}, "projection_dim": 8}
        for kind in ("metaclip_2", "blip", "altclip", "owlv2")
    },
    "resnet": {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
}


def save_hub_model(kind, folder):
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **HUB_CONFIGS[kind]))
    model.save_pretrained(folder)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    return model.eval()


def assert_rebuilds_from_its_spec(backbone):
    twin = ImageEncoder(BackboneSpec(**json.loads(json.dumps(asdict(backbone.spec)))))
    twin.load_state_dict(backbone.state_dict())
    pixels = torch.rand(2, 3, 40, 50)
    features = backbone.eval()(pixels)
    assert features.cells.shape == (2, backbone.num_cells, backbone.dim)
    assert features.pooled.shape == (2, backbone.dim)
    torch.testing.assert_close(twin.eval()(pixels), features)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("test_resnet", 4),
        ("test_convnext", 4),
        ("test_vit", 16),
        ("test_efficientnet", 4),
        ("swin_tiny_patch4_window7_224", 4),
    ],
)
def test_timm_families(name, cells):
    backbone = create_backbone(name, pretrained=False, image_size=64)
    assert backbone.num_cells == cells
    assert_rebuilds_from_its_spec(backbone)


@pytest.mark.parametrize("kind", HUB_CONFIGS)
def test_hub_families_from_a_folder(kind, tmp_path):
    model, pixels = save_hub_model(kind, tmp_path), torch.rand(1, 3, 32, 32)
    backbone = create_backbone(str(tmp_path)).eval()
    hidden = getattr(model, "vision_model", model)(pixel_values=2 * pixels - 1).last_hidden_state
    expected = hidden.flatten(2).mT if kind == "resnet" else hidden[:, -16:]
    torch.testing.assert_close(backbone(pixels).cells, expected)
    assert_rebuilds_from_its_spec(backbone)
    check_storable(backbone, kind)
    assert create_backbone(str(tmp_path), image_size=64).num_cells == 64


@pytest.mark.parametrize("kind", ["vit", "dinov2"])
def test_weights_load_under_the_names_that_transformers_4_gave_them(kind, tmp_path):
    save_hub_model(kind, tmp_path)  # every version writes those names
    stored = {f"trunk.net.{key}": value for key, value in load_file(tmp_path / "model.safetensors").items()}
    stored = {key: value for key, value in stored.items() if "pooler" not in key}
    query = "trunk.net.encoder.layer.0.attention.attention.query.weight"
    backbone, pixels = create_backbone(str(tmp_path)).eval(), torch.rand(1, 3, 32, 32)
    twin = ImageEncoder(backbone.spec).eval()
    twin.load_state_dict(stored)
    torch.testing.assert_close(twin(pixels), backbone(pixels))
    stored[query.replace("query", "renamed")] = stored.pop(query)
    with pytest.raises(InputError, match="upgrade transformers"):
        twin.load_state_dict(stored)


def test_vit_mae_gives_every_patch_in_its_place(tmp_path):
    transformers.ViTMAEModel(transformers.ViTMAEConfig(**VISION | {"num_hidden_layers": 0})).save_pretrained(
        tmp_path
    )
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    backbone, pixels = create_backbone(str(tmp_path)).eval(), torch.zeros(2, 3, 32, 32)
    pixels[1, :, 8:16, 16:24] = 1
    blank, marked = backbone(pixels).cells
    assert (blank != marked).any(1).nonzero().flatten().tolist() == [6]
    assert_rebuilds_from_its_spec(backbone)


def test_a_backbone_that_does_not_repeat_itself_is_refused():
    architecture = VISION | {"model_type": "vit_mae", "mask_ratio": 0.75}
    with pytest.raises(InputError, match="the same image gave different ones"):
        check_storable(
            ImageEncoder(BackboneSpec("transformers", architecture, 32, [0.5] * 3, [0.5] * 3)), "x"
        )


def test_the_pixels_are_those_of_the_hubs_own_processor(tmp_path):
    model, image = save_hub_model("resnet", tmp_path), Image.effect_noise((40, 40), 60).convert("RGB")
    # This one lists a crop that it does not make, and divides by its deviation twice.
    processor = transformers.EfficientNetImageProcessor(size={"height": 40, "width": 40}, image_std=[0.4] * 3)
    processor.save_pretrained(tmp_path)
    backbone = create_backbone(str(tmp_path)).eval()
    expected = model(processor(image, return_tensors="pt")["pixel_values"]).last_hidden_state.flatten(2).mT
    torch.testing.assert_close(backbone(backbone.read(image)[None]).cells, expected, atol=1e-3, rtol=1e-3)
    transformers.MobileViTImageProcessor().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="reorders the colours"):
        create_backbone(str(tmp_path))


def test_an_efficientnet_keeps_its_last_convolution_unless_an_earlier_run_lost_it():
    backbone = create_backbone("test_efficientnet", pretrained=False, image_size=64).eval()
    pixels, net = torch.rand(1, 3, 64, 64), backbone.trunk.net
    expected = net.forward_features((pixels - backbone.mean) / backbone.std)
    torch.testing.assert_close(backbone(pixels).cells, expected.flatten(2).mT)
    stored = {"library": "timm", "architecture": {"name": "test_efficientnet", "arguments": {}}}
    earlier = backbone.rebuilt_as(stored, backbone.preprocessing())
    assert earlier.dim == net.conv_head.in_channels
    assert earlier.fingerprint() != backbone.fingerprint()


@pytest.mark.parametrize("library", ["timm", "transformers"])
def test_weights_under_other_keys_are_refused(library, tmp_path):
    if library == "timm":
        timm.models._hub.save_for_hf(timm.create_model("test_resnet"), tmp_path, safe_serialization=True)
    else:
        save_hub_model("vit", tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    renamed = {key.replace("layer", "block"): value for key, value in weights.items()}
    save_file(renamed, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match="cannot be used: its weights"):
        create_backbone(str(tmp_path))


def test_a_timm_model_by_its_name_on_the_hub():
    by_hub, by_name = (
        create_backbone(f"{hub}resnet18.a1_in1k", image_size=32) for hub in ("hf-hub:timm/", "")
    )
    assert by_hub.fingerprint() == by_name.fingerprint()


def test_siglip_without_a_tokenizer_goes_without_the_names(tmp_path, capsys):
    save_hub_model("siglip", tmp_path)
    assert embed_names(load_backbone(str(tmp_path), pretrained=True, image_size=None)[1], ["cat"]) is None
    assert "holds no tokenizer" in capsys.readouterr().err


def test_a_timm_folder(tmp_path):
    model = timm.create_model("test_resnet")
    timm.models._hub.save_for_hf(model, tmp_path, safe_serialization=True)
    backbone = create_backbone(str(tmp_path), image_size=64)
    assert backbone.trunk.net.conv1[0].weight.equal(model.conv1[0].weight)
    assert_rebuilds_from_its_spec(backbone)


@pytest.mark.parametrize("kind", ["siglip", "clip"])
def test_the_head_start_is_the_models_own_zero_shot_logit(kind, tmp_path):
    model, pixels = save_hub_model(kind, tmp_path), torch.rand(2, 3, 32, 32)
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    tokenizer.save_pretrained(tmp_path)
    length = model.config.text_config.max_position_embeddings
    prompts = ["a photo of a cat.", "a photo of a hot dog."]
    ids = tokenizer(prompts, padding="max_length", max_length=length, return_tensors="pt")["input_ids"]
    expected = model(input_ids=ids, pixel_values=2 * pixels - 1).logits_per_image - getattr(
        model, "logit_bias", 0
    )
    backbone, whole = load_backbone(str(tmp_path), pretrained=True, image_size=None)
    pooled = backbone.eval()(pixels).pooled
    torch.testing.assert_close(embed_names(whole, ["Cat", "hot_dog"]).zero_shot(pooled), expected)


def test_a_region_is_what_siglip_pools_from_that_region_alone(tmp_path):
    model, pixels = save_hub_model("siglip", tmp_path), torch.rand(1, 3, 32, 32)
    torch.nn.init.normal_(model.vision_model.head.attention.in_proj_bias)
    model.save_pretrained(tmp_path)
    features = load_backbone(str(tmp_path), pretrained=True, image_size=None, regions=True)[0].eval()(pixels)
    top_right = features.cells[:, [2, 3, 6, 7]].mean(1, keepdim=True)
    expected = torch.nn.functional.normalize(model.vision_model.head(top_right))
    torch.testing.assert_close(features.regions[:, 1], expected)


def test_a_stored_architecture_cannot_name_code_to_fetch():
    architecture = VISION | {"model_type": "vit", "attn_implementation": "someone/kernel"}
    backbone = ImageEncoder(BackboneSpec("transformers", architecture, 32, [0.5] * 3, [0.5] * 3))
    assert backbone.trunk.net.config._attn_implementation == "sdpa"
    with pytest.raises(InputError, match="Unknown timm architecture"):
        ImageEncoder(BackboneSpec("timm", {"name": "local-dir:x", "arguments": {}}, 32, [0.5] * 3, [0.5] * 3))


def test_an_unknown_name_is_one_clear_error():
    with pytest.raises(InputError, match="'resnet19' could not be loaded"):
        create_backbone("resnet19")
