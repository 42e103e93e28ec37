import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import torchvision
from huggingface_hub import constants
from safetensors.torch import load_file

from lightning_vqa import UserError, from_pretrained
from lightning_vqa.data.preprocessing import Preprocessing
from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.encoders.pretrained import hub_file
from lightning_vqa.encoders.sentences import SentenceEncoder
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.inference.bundle import save_encoders, with_saved_encoders
from tests.support import samples
from tests.support.commands import run
from tests.support.samples import COLOURS, QUESTIONS
from tests.support.tiny_models import BERT

CPU, ASKED = torch.device("cpu"), (samples.picture(1), QUESTIONS[0], COLOURS)


@pytest.fixture
def go_offline(monkeypatch, tmp_path):
    def cut():
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "empty"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    return cut


@pytest.mark.parametrize("name", ["mlp_run", "grounded_run"])
def test_offline_a_bundle_answers_and_a_bare_model_says_what_to_do(name, request, tmp_path, go_offline):
    folder = request.getfixturevalue(name)
    expected = from_pretrained(folder).answer(*ASKED)
    run("bundle", folder, "bundle")
    go_offline()
    shutil.move("bundle", "moved")
    assert from_pretrained("moved").answer(*ASKED) == expected
    from_pretrained("moved").save_pretrained("copy", with_encoders=True)
    assert from_pretrained("copy").answer(*ASKED) == expected
    assert str(tmp_path) not in "".join(file.read_text() for file in (tmp_path / "copy").glob("*.json"))
    with pytest.raises(UserError, match="lightning-vqa bundle"):
        from_pretrained(folder).answer(*ASKED)

    next((tmp_path / "copy/encoders").rglob("*.safetensors")).write_bytes(b"cut")
    with pytest.raises(UserError, match="cut off"):
        from_pretrained("copy")


def test_torchvision_weights_and_pickles_become_safetensors(server, tmp_path, monkeypatch):
    state = torchvision.models.googlenet(init_weights=False).state_dict()
    monkeypatch.setattr(torchvision.models.GoogLeNet_Weights, "get_state_dict", lambda *_, **__: state)
    SentenceEncoder(bert := EncoderSpec(BERT).pinned(), CPU).encode(["a"])
    old = shutil.copytree(hub_file(bert, "config.json").parent, tmp_path / "old")
    torch.save(load_file(old / "model.safetensors"), old / "pytorch_model.bin")
    (old / "model.safetensors").unlink()
    steps = Preprocessing(EncoderSpec("torchvision/googlenet", size=32), text_encoders=(replace(bert, folder=old),))

    def features(steps):
        images = ImageEncoder(steps.image_encoder, CPU)
        return images.encode([images.prepare(ASKED[0])])["pooled"], SentenceEncoder(*steps.text_encoders, CPU).encode(
            ["b"]
        )

    expected = features(steps)
    save_encoders(steps, tmp_path / "model")
    state.clear()
    shutil.rmtree(old)
    assert {file.suffix for file in (tmp_path / "model").rglob("*") if file.is_file()} == {".json", ".safetensors"}
    assert all(map(np.array_equal, features(with_saved_encoders(steps, tmp_path / "model")), expected))
