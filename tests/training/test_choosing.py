import pytest
import torch

from lightning_vqa import VQAData
from lightning_vqa.training import choosing
from tests.support import samples
from tests.support.commands import metrics_of, run
from tests.support.tiny_models import BACKBONE, BERT


def table(folder, *left_out):
    samples.write_images(folder, range(40))
    rows = [row | {"question": f"{row['question']} {n}"} for n, row in enumerate(samples.table_rows(range(40)))]
    return samples.write_csv(folder / "t.csv", [{k: v for k, v in row.items() if k not in left_out} for row in rows])


@pytest.mark.parametrize(
    ("left_out", "photos_an_hour", "recipe"),
    [
        ([], 1000, "best"),
        (["choices"], 1000, "best_open"),
        ([], 1, "mlp"),
        (["choices"], 1, "lstm"),
        (["image"], 1, "best"),
    ],
)
def test_the_recipe_suits_the_task_and_the_hardware(tmp_path, monkeypatch, left_out, photos_an_hour, recipe):
    monkeypatch.setattr(choosing, "default_device", lambda: torch.device("cpu"))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    monkeypatch.setattr(choosing, "_PHOTOS_A_CORE_HOUR", dict.fromkeys([None, torch.bfloat16], photos_an_hour))
    options, reason = choosing.choose_recipe(VQAData(table(tmp_path, *left_out)))
    assert options[0].endswith(f"conf/{recipe}.yaml")
    assert reason.endswith(f"conf/{recipe}.yaml.")
    assert ("--model.network.inputs=A+Q" in options) == ("image" in left_out)


def test_a_path_is_all_that_fit_and_evaluate_need(tmp_path, capsys):
    path = table(tmp_path / "data", "choices").parent
    small = [f"--data.image_encoder={BACKBONE}", f"--data.text_encoder={BERT}", "--model.network.hidden=32"]
    run("fit", path, *small, "--model.network.members=1", "--model.learning_rate=0.02", "--wandb=false", "--out=run")
    metrics = metrics_of(tmp_path / "run")
    assert metrics["val/questions"] + metrics["test/questions"] == 80
    assert metrics["val/accuracy"] > metrics["val/blind_accuracy"] + 0.3
    assert "open-ended, so the recipe is conf/best_open.yaml" in capsys.readouterr().out
    run("evaluate", "run", path, "--out=again")
    assert metrics_of(tmp_path / "again")["test/accuracy"] == metrics["test/accuracy"]
