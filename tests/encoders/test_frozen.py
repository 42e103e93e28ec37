import io
import json

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from PIL import Image, ImageDraw
from safetensors.torch import load_file, save_file

from lightning_vqa.encoders import backbones
from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.encoders.kcnn import FisherPooling, propose_boxes
from lightning_vqa.encoders.quantised import Int8Linear
from lightning_vqa.encoders.sentences import SentenceEncoder
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import UserError
from lightning_vqa.hardware import gains_by_int8
from tests.support.tiny_models import BACKBONE, BERT, CLIP, DINO, SIGLIP, VIT

CPU = torch.device("cpu")
PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 255, (12, 16, 3), np.uint8)).resize((640, 480))


def encode(spec, image=PHOTO, device=CPU):
    encoder = ImageEncoder(EncoderSpec.parse(spec).pinned(), device)
    return {name: torch.from_numpy(rows).float() for name, rows in encoder.encode([encoder.prepare(image)]).items()}


def assert_close(ours, reference):
    # Both are centred: untrained networks give every input much the same direction.
    ours, reference = (features - features.mean() for features in (ours, reference.detach()))
    assert torch.cosine_similarity(ours, reference).min() > 0.999


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_timm_features_match_the_reference_transform(device):
    network = timm.create_model(f"hf-hub:{BACKBONE}", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    PHOTO.save(file := io.BytesIO(), "JPEG")
    ours = encode(f"{BACKBONE},crop", file.getvalue(), torch.device(device))
    assert_close(ours["pooled"], network(transform(Image.open(file))[None]))


@pytest.mark.parametrize("name", ["resnet18", "resnetblur50", "ecaresnet26t"])
@torch.inference_mode()
def test_resnets_of_any_kind_run_their_late_stages_in_bf16(monkeypatch, name):
    monkeypatch.setattr(backbones, "half_precision", lambda _: torch.bfloat16)
    torch.manual_seed(0)
    network, pixels = timm.create_model(name, num_classes=0, zero_init_last=False).eval(), torch.randn(1, 3, 64, 64)
    reference = network(pixels)
    ours = backbones._convolutional(network, EncoderSpec(f"timm/{name}"), CPU)(pixels)["pooled"]
    assert ours.dtype == torch.bfloat16
    assert_close(ours.float(), reference)


@pytest.mark.parametrize(
    ("name", "width"), [("alexnet", 4096), ("googlenet", 1024), ("resnet34", 512), ("vgg16,conv", 25088)]
)
def test_torchvision_backbones_give_the_papers_layer(monkeypatch, name, width):
    model = name.partition(",")[0]
    weights = torchvision.models.get_model_weights(model).IMAGENET1K_V1
    state = torchvision.models.get_model(
        model, **({"init_weights": False} if model in ("googlenet", "vgg16") else {})
    ).state_dict()
    monkeypatch.setattr(type(weights), "get_state_dict", lambda *_, **__: state)
    network, seen = torchvision.models.get_model(model, weights=weights).eval(), []
    layer = network.fc if hasattr(network, "fc") else network.classifier[0 if "conv" in name else -1]
    layer.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    network(weights.transforms()(PHOTO)[None])
    ours = encode(f"torchvision/{name},crop")["pooled"]
    assert ours.shape == (1, width)
    assert_close(ours, seen[0])


@pytest.mark.parametrize("name", [SIGLIP, CLIP, DINO])
def test_transformer_features_match_the_library(name):
    model = transformers.AutoModel.from_pretrained(name)
    pixels = transformers.AutoImageProcessor.from_pretrained(name)(PHOTO, return_tensors="pt")
    ours = encode(f"{name},grid=2" + ("" if name == SIGLIP else ",crop"))
    assert ours["grid"].shape == (1, 4, ours["pooled"].shape[1])
    assert_close(ours["pooled"], (model if name == DINO else model.get_image_features)(**pixels).pooler_output)


@pytest.mark.parametrize("name", [SIGLIP, CLIP, BERT])
def test_a_text_vector_is_the_librarys_whatever_its_batch(name):
    model, tokenizer = transformers.AutoModel.from_pretrained(name), transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenizer("a cat", return_tensors="pt", **({"padding": "max_length"} if name == SIGLIP else {}))
    reference = (
        model(**tokens)[0].mean(1) if name == BERT else model.get_text_features(tokens["input_ids"]).pooler_output
    )
    ours = SentenceEncoder(EncoderSpec(name).pinned(), CPU).encode(["a far longer text " * 50, "a cat", "a dog too"])
    assert_close(torch.from_numpy(ours[1:2]).float(), reference)


@pytest.mark.skipif(not gains_by_int8(CPU), reason="this CPU does not use int8")
def test_int8_features_are_near_the_exact_ones_whatever_their_batch():
    exact, rounded = encode(f"{SIGLIP},grid=2"), encode(f"{SIGLIP},grid=2,int8")
    texts = SentenceEncoder(EncoderSpec(SIGLIP, int8=True).pinned(), CPU)
    rounded["text"], in_company = (torch.tensor(texts.encode(batch)[:1]).float() for batch in (["cat"], ["cat", "dog"]))
    exact["text"] = torch.tensor(SentenceEncoder(EncoderSpec(SIGLIP).pinned(), CPU).encode(["cat"])).float()
    for name in exact:
        assert not torch.equal(rounded[name], exact[name])
        assert_close(rounded[name].flatten(0, -2), exact[name].flatten(0, -2))
    torch.testing.assert_close(in_company, rounded["text"], atol=2e-3, rtol=0)
    assert texts.cache_name() != SentenceEncoder(EncoderSpec(SIGLIP).pinned(), CPU).cache_name()


@pytest.mark.skipif(not gains_by_int8(CPU), reason="this CPU does not use int8")
@pytest.mark.parametrize("width", [256, 80])
@torch.no_grad()
def test_int8_survives_a_huge_channel_a_huge_token_and_a_blank_one(width):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(width, 50), torch.randn(2, 6, width)
    inputs[..., 7] = 30
    inputs[0, 0] *= 1000
    inputs[0, 1] = 0
    exact = layer(inputs)
    assert ((Int8Linear(layer)(inputs) - exact).norm(dim=-1) / exact.norm(dim=-1)).max() < 0.03


def test_a_wide_picture_is_resized_whole():
    wide = Image.new("RGB", (900, 100))
    wide.paste("red", (0, 0, 90, 100))
    assert ImageEncoder(EncoderSpec(BACKBONE).pinned(), CPU).prepare(wide)[0, 0, 0].tolist() == [255, 0, 0]


@pytest.mark.parametrize(
    "text",
    [
        "resnet50",
        "timm/nothing",
        f"{BACKBONE},sise=3",
        f"{BACKBONE},grid=7",
        "torchvision/none",
        BERT,
        f"{BACKBONE},scale=9:1",
        f"{BACKBONE},int8",
        f"{DINO},int8",
    ],
)
def test_a_bad_encoder_is_a_clear_error(text):
    with pytest.raises(UserError):
        encode(text)


def test_kcnn_proposes_a_box_around_an_object():
    picture = Image.new("RGB", (320, 320), "white")
    ImageDraw.Draw(picture).ellipse((40, 160, 140, 280), "black")
    assert propose_boxes(picture, 4)[0] == pytest.approx((40, 160, 140, 280), abs=25)


def test_a_fisher_vector_is_the_gradient_of_the_likelihood():
    patches = np.random.default_rng(0).standard_normal((30, 6, 10)).astype(np.float16)
    pooling = FisherPooling.fit(patches)
    points = torch.nn.functional.normalize((torch.from_numpy(patches[0]) - pooling.patch_mean) @ pooling.patch_axes)
    means = pooling.means.clone().requires_grad_()
    densities = torch.distributions.Normal(means, pooling.variances.sqrt()).log_prob(points[:, None]).sum(-1)
    (densities + pooling.weights.log()).logsumexp(1).sum().backward()
    expected = (means.grad * (pooling.variances / pooling.weights[:, None]).sqrt()).flatten()
    assert_close(pooling.fisher_vectors(torch.from_numpy(patches[:1])), expected[None])


def republish(server, tmp_path, original, without="", files=None):
    """A copy of a tiny model, less the weights whose names hold `without`, and with more files."""
    (folder := tmp_path / "copy").mkdir(parents=True)
    for path, content in server.repos[original].files().items():
        (folder / path).write_bytes(content)
    weights = load_file(folder / "model.safetensors")
    kept = {name: weight.clone() for name, weight in weights.items() if not (without and without in name)}
    for path, content in {"model.safetensors": kept, **(files or {})}.items():
        (folder / path).parent.mkdir(exist_ok=True)
        if path.endswith(".json"):
            (folder / path).write_text(json.dumps(content))
        else:
            save_file(content, folder / path, {"format": "pt"})
    name = f"{original}-{tmp_path.name}".replace("_", "-")
    server.publish(name, folder)
    return name


def test_a_classifiers_features_are_what_its_head_reads_and_not_a_random_poolers():
    model, seen = transformers.AutoModelForImageClassification.from_pretrained(VIT), []
    model.classifier.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    model(**transformers.AutoImageProcessor.from_pretrained(VIT)(PHOTO, return_tensors="pt"))
    assert_close(encode(VIT)["pooled"], seen[0])
    with pytest.raises(UserError, match=r"random weights.*train it anew"):
        encode(f"{VIT},legacy")


@pytest.mark.parametrize(
    ("name", "weight"), [(BACKBONE, "layer1.0.conv1"), (CLIP, "visual_projection"), (SIGLIP, "head.probe")]
)
def test_an_image_encoder_that_lacks_a_weight_is_refused(server, tmp_path, name, weight):
    with pytest.raises(UserError, match=weight):
        encode(republish(server, tmp_path, name, without=weight))


def encode_text(name, texts=("a far longer text", "a cat"), **options):
    return torch.from_numpy(SentenceEncoder(EncoderSpec(name, **options).pinned(), CPU).encode(list(texts))).float()


def test_a_text_encoder_may_lack_only_weights_that_it_does_not_use(server, tmp_path):
    assert encode_text(republish(server, tmp_path / "a", CLIP, without="vis")).equal(encode_text(CLIP))
    with pytest.raises(UserError, match=r"lacks the weight encoder\.layer\.0\.intermediate"):
        encode_text(republish(server, tmp_path / "b", BERT, without="intermediate"))


def sentence_files(pooling, *layers):
    kinds = ["Transformer", "Pooling", *layers]
    modules = [{"path": f"{n}_{kind}", "type": f"sentence_transformers.models.{kind}"} for n, kind in enumerate(kinds)]
    return {"modules.json": modules, "1_Pooling/config.json": pooling}


def tokens_of(text):
    tokens = transformers.AutoTokenizer.from_pretrained(BERT)(text, return_tensors="pt")
    return transformers.AutoModel.from_pretrained(BERT)(**tokens).last_hidden_state[0].detach()


def test_a_sentence_encoder_uses_its_own_pooling_and_dense_layer(server, tmp_path):
    dense = torch.nn.Linear(32, 8)
    files = sentence_files({"pooling_mode_cls_token": True}, "Dense", "Normalize") | {
        "2_Dense/config.json": {"in_features": 32, "out_features": 8, "activation_function": "torch.nn.Tanh"},
        "2_Dense/model.safetensors": {f"linear.{name}": weight for name, weight in dense.state_dict().items()},
    }
    name, tokens = republish(server, tmp_path, BERT, files=files), tokens_of("a cat")
    torch.testing.assert_close(encode_text(name)[1], dense(tokens[0]).tanh(), atol=2e-3, rtol=0)
    torch.testing.assert_close(encode_text(name, legacy=True)[1], tokens.mean(0), atol=2e-3, rtol=0)
    spec = EncoderSpec(name).pinned()
    assert SentenceEncoder(spec, CPU).cache_name() != spec.cache_name("text")


def test_every_pooling_mode_ignores_padding(server, tmp_path):
    tokens = tokens_of("a cat")
    places = torch.arange(1.0, len(tokens) + 1)
    expected = {
        "lasttoken": tokens[-1],
        "max": tokens.amax(0),
        "mean_sqrt_len_tokens": tokens.sum(0) / len(tokens) ** 0.5,
        "weightedmean": places @ tokens / places.sum(),
    }
    name = republish(server, tmp_path, BERT, files=sentence_files({"pooling_mode": list(expected)}))
    torch.testing.assert_close(encode_text(name)[1], torch.cat(list(expected.values())), atol=4e-3, rtol=0)


def test_a_module_that_cannot_be_run_is_refused(server, tmp_path):
    with pytest.raises(UserError, match="LSTM"):
        encode_text(republish(server, tmp_path, BERT, files=sentence_files({}, "LSTM")))


def test_features_that_the_release_got_right_keep_their_place_in_the_cache(server, tmp_path):
    assert (
        EncoderSpec("timm/resnet50.a1_in1k", "abc").cache_name("pooled")
        == "timm--resnet50.a1_in1k-pooled-d0a619d6c19d2b50"
    )
    mean = republish(server, tmp_path, BERT, files=sentence_files({"pooling_mode_mean_tokens": True}, "Normalize"))
    for spec in (EncoderSpec(name).pinned() for name in (mean, SIGLIP)):
        assert SentenceEncoder(spec, CPU).cache_name() == spec.cache_name("text")
    for name in (BACKBONE, SIGLIP, CLIP, DINO, VIT):
        spec = EncoderSpec(name).pinned()
        assert (ImageEncoder(spec, CPU).cache_name("pooled") == spec.cache_name("pooled")) == (name != VIT)


def test_loading_prints_nothing_and_leaves_transformers_logging_as_it_was(capfd):
    def settings():
        return transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()

    transformers.logging.set_verbosity_warning()
    transformers.logging.enable_progress_bar()
    before = settings()
    encode(VIT)
    assert settings() == before
    assert "Loading weights" not in capfd.readouterr().err
    transformers.AutoModel.from_pretrained(VIT)
    assert "Loading weights" in capfd.readouterr().err
