import errno
import sys

import pytest
import torch

from lightning_vqa import VQAData, VQAModule, from_pretrained, train
from lightning_vqa.errors import UserError
from lightning_vqa.features import store
from lightning_vqa.networks import MLP, GroundedAnswerer
from tests.support import pictures, samples
from tests.support.commands import QUICK, fit, predictions_of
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


def test_a_saved_model_keeps_its_data_sets_scale_and_its_pieces_of_words(tmp_path, encoded_images):
    rows = []
    for number, peak in enumerate(range(1010, 1040)):
        (tmp_path / f"{number}.png").write_bytes(pictures.scan(peak))
        question = f"Which organ shows {('fracture', 'effusion')[number % 2]}?"
        rows.append({"image": f"{number}.png", "question": question, "answer": ("bone", "lung")[number % 2]})
    options = QUICK | {"data.text_encoder": "fasttext", "trainer.max_epochs": 10}
    network = GroundedAnswerer(attention=False, members=1)
    run = train(samples.write_csv(tmp_path / "scans.csv", rows), (), options, network=network).run
    model = from_pretrained(run)
    misspelt = ["fractur", "fracure", "fractures", "efusion", "effusoin", "effussion"]
    answers = [model.answer(pictures.scan(900), f"Which organ shows {word}?")[0]["answer"] for word in misspelt]
    assert answers == ["bone"] * 3 + ["lung"] * 3
    assert [views[0, 16, 16, 0] for views in encoded_images] == [100] * 31
