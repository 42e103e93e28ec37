import pytest
import timm
import torch

from lightning_vqa.encoders import backbones
from lightning_vqa.encoders.spec import EncoderSpec


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
@torch.inference_mode()
def test_a_plain_resnet_gives_timms_features_without_timm(name, tmp_path, monkeypatch):
    torch.manual_seed(0)
    network, pixels = timm.create_model(name), torch.randn(2, 3, 48, 48)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(layer.weight, 0.2, 1)
    network(pixels)  # Moves the batch norms' statistics.
    timm.models._hub.save_for_hf(network.eval(), tmp_path, safe_serialization=True)
    expected = network.forward_head(network.forward_features(pixels), pre_logits=True)
    monkeypatch.setattr(backbones, "half_precision", lambda _: None)
    monkeypatch.delattr(timm, "create_model")
    ours = backbones.load_backbone(EncoderSpec(f"timm/{name}", folder=tmp_path), torch.device("cpu"))
    torch.testing.assert_close(ours.run(pixels)["pooled"], expected, rtol=1e-3, atol=1e-3)
    config = timm.data.resolve_model_data_config(network)
    assert (ours.size, ours.crop_fraction, tuple(ours.mean)) == (224, config["crop_pct"], config["mean"])
