import errno
import sys

import pytest
import torch

from lightning_vqa.data.module import VQAData
from lightning_vqa.errors import UserError
from lightning_vqa.features import store
from lightning_vqa.networks import MLP
from lightning_vqa.training.module import VQAModule
from tests.support import samples
from tests.support.commands import fit, predictions_of
from tests.support.tiny_models import BACKBONE

CPU = torch.device("cpu")


def test_a_full_disk_is_explained(tmp_path, tables, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(store, "_write_at", fail)
    with pytest.raises(SystemExit, match=r"No space left.*run the command again"):
        fit("lstm", tables, tmp_path / "run")


def test_bad_images_are_named_together_and_finished_work_is_kept(tmp_path, encoded_images):
    root = samples.write_tables(tmp_path / "data")
    (root / "images/0.png").unlink()
    (root / "images/1.png").write_bytes(b"")
    (root / "images/40.png").write_bytes(samples.picture(40)[:300])
    with pytest.raises(SystemExit, match=r"(?s)3 of 48.*skip_bad_images") as error:
        fit("bilinear", root, tmp_path / "run")
    for problem in ("/0.png: it is missing", "/1.png: the file is empty", "/40.png: the file is cut off"):
        assert problem in str(error.value)
    metrics = fit(
        "bilinear", root, tmp_path / "run", "--data.skip_bad_images", "true", "--model.learning_rate", 0.05, epochs=8
    )
    assert len(encoded_images) == 45
    assert [metrics[f"test/{name}"] for name in ("questions", "bad_image_questions", "accuracy")] == [16, 2, 14 / 16]
    assert [row["prediction"] for row in predictions_of(tmp_path / "run")[:3]] == ["", "", "green"]


@pytest.mark.parametrize(("module", "package"), [("cv2.ximgproc", "opencv-contrib"), ("sklearn", "scikit-learn")])
def test_kcnn_asks_for_its_packages_and_blames_no_image(monkeypatch, tables, module, package):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UserError, match=f"^This needs .* pip install {package}"):
        VQAModule(MLP()).build(VQAData(tables, None, f"{BACKBONE},kcnn,boxes=3", "train"), CPU)
