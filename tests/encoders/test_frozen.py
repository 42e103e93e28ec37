import io
import sys

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from PIL import Image, ImageDraw

from lightning_vqa.data.module import VQAData
from lightning_vqa.encoders import backbones
from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.encoders.kcnn import FisherPooling, propose_boxes
from lightning_vqa.encoders.sentences import SentenceEncoder
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import UserError
from lightning_vqa.networks.batch import Needs
from lightning_vqa.sources import Table
from tests.support.tiny_models import BACKBONE, BERT, CLIP, DINO, SIGLIP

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


@pytest.mark.parametrize(("module", "package"), [("cv2.ximgproc", "opencv-contrib"), ("sklearn", "scikit-learn")])
def test_kcnn_asks_for_its_packages_and_blames_no_image(monkeypatch, tables, module, package):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UserError, match=f"^This needs .* pip install {package}"):
        VQAData(Table(), tables, f"{BACKBONE},kcnn,boxes=3").build(Needs(), CPU)


def test_a_wide_picture_is_resized_whole():
    wide = Image.new("RGB", (900, 100))
    wide.paste("red", (0, 0, 90, 100))
    assert ImageEncoder(EncoderSpec(BACKBONE).pinned(), CPU).prepare(wide)[0, 0, 0].tolist() == [255, 0, 0]


@pytest.mark.parametrize(
    "text", ["resnet50", "timm/nothing", f"{BACKBONE},sise=3", f"{BACKBONE},grid=7", "torchvision/none", BERT]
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
