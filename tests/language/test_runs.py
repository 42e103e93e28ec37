"""The language-model network wherever the others work, on a miniature that can learn the colours."""

import json

import pytest
import torch
from lightning.pytorch import Trainer
from PIL import Image

from lightning_vqa import UserError, VQAData, VQAModule, evaluate, from_pretrained, train
from lightning_vqa.data.free_text import FreeText
from lightning_vqa.networks import VLM
from lightning_vqa.networks.batch import characters_of
from lightning_vqa.networks.language.adapted import AdaptedModel
from lightning_vqa.networks.language.chat import as_sentence
from tests.language.miniatures import FAMILIES, IDEFICS, TEXT_ONLY
from tests.language.plain import Plain
from tests.support import samples, tiny_models
from tests.support.commands import PROJECT, metrics_of, predictions_of, python
from tests.support.hub_server import TOKEN

OPTIONS = {
    "model.network.model": IDEFICS,
    "model.network.answer_tokens": 8,
    "model.learning_rate": 0.02,
    "trainer.max_epochs": 2,
    "trainer.enable_progress_bar": False,
    "wandb": False,
    "blind_baseline": False,
}
OPEN = {"model.network.choices": False}
QUESTION = samples.QUESTIONS[0]


def fit(data, out, options=None, **more):
    return train(data, "vlm", OPTIONS | (options or {}), out=out, **more)


def weights(run):
    return (run / "model/model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def tuned(tables, tmp_path_factory):
    options = OPEN | {
        "trainer.max_epochs": 16,
        "trainer.check_val_every_n_epoch": 8,
        "model.network.question_weight": 0.3,
    }
    return fit(tables, tmp_path_factory.mktemp("vlm") / "run", options).run


@pytest.fixture
def tokens_read(monkeypatch):
    """Grows by the number of new nodes in each pass through the language model."""
    counts, read = [], AdaptedModel.read

    def counted(self, tree, cache):
        counts.append(len(states := read(self, tree, cache)))
        return states

    monkeypatch.setattr(AdaptedModel, "read", counted)
    return counts


def test_tuning_learns_from_the_image_and_reloads_to_the_same_answers(tuned, tables):
    metrics = metrics_of(tuned)
    assert metrics["test/accuracy"] == 1
    assert metrics["test/zero_shot_accuracy"] == 0
    assert evaluate(tuned)["test/accuracy"] == 1
    model = from_pretrained(tuned)
    for row in predictions_of(tuned)[::3]:
        best, *others = model.answer(tables / row["image"], row["question"])
        assert (best["answer"], best["score"]) == (row["prediction"], pytest.approx(row["confidence"], abs=1e-2))
        assert best["answer"] not in [other["answer"] for other in others]


def test_an_open_model_scores_choices_that_it_has_never_met(tuned, tables):
    model, photo = from_pretrained(tuned), tables / "images/40.png"
    best, other = model.answer(photo, QUESTION, ["a café", "The RED"])
    assert (best["answer"], best["score"]) == (
        "The RED",
        pytest.approx(model.answer(photo, QUESTION)[0]["score"], 1e-3),
    )
    assert other["sayable"]


def test_plain_transformers_and_peft_give_the_same_answers(tuned, tables):
    plain = Plain(IDEFICS, tuned / "model", VLM.prompt)
    for row in predictions_of(tuned)[::2]:
        written = plain.write(Image.open(tables / row["image"]), row["question"], beams=3, length=8)
        assert plain.tokenizer.decode(written, skip_special_tokens=True).strip() == as_sentence(row["prediction"])


def test_only_the_adapters_are_saved_and_they_travel_through_the_hub(tuned, tables):
    model, photo = from_pretrained(tuned), tables / "images/41.png"
    assert all(name.startswith("adapters.") for name in model.network.state_dict())
    assert json.loads((tuned / "model/adapter_config.json").read_text())["base_model_name_or_path"] == IDEFICS
    model.save_pretrained(tuned / "model")  # The same bytes again, or it would refuse.
    model.push_to_hub("someone/vlm", token=TOKEN)
    assert from_pretrained("someone/vlm", token=TOKEN).answer(photo, QUESTION) == model.answer(photo, QUESTION)


def test_a_folder_with_its_encoders_needs_no_hub(tuned, tables, tmp_path, monkeypatch):
    model, photo = from_pretrained(tuned), tables / "images/41.png"
    model.save_pretrained("whole", with_encoders=True)
    expected = model.answer(photo, QUESTION)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert from_pretrained("whole").answer(photo, QUESTION) == expected
    with pytest.raises(UserError, match="Could not get"):
        from_pretrained(tuned)


def test_a_further_question_does_not_read_the_photo_again(tuned, tables, tokens_read):
    kept, photo = from_pretrained(tuned), tables / "images/42.png"
    kept.answer(tables / "images/41.png", QUESTION)
    kept.answer(photo, samples.QUESTIONS[1])
    tokens_read.clear()
    again, further = kept.answer(photo, QUESTION), list(tokens_read)
    tokens_read.clear()
    assert again == from_pretrained(tuned).answer(photo, QUESTION)
    assert tokens_read[1:] == further


@torch.no_grad()
def test_what_was_read_is_forgotten_when_the_weights_change(tuned, tables):
    module, rows = VQAModule.from_pretrained(tuned).eval(), next(iter(VQAData(tables).test_dataloader()))
    before, network = module(rows).logits, module.network
    network.load_state_dict({name: weight / 2 for name, weight in network.state_dict().items()})
    halved = module(rows).logits
    module.train()
    for weight in network.parameters():
        weight.mul_(2)
    torch.testing.assert_close(module.eval()(rows).logits, before)
    network.load_state_dict({name: weight / 2 for name, weight in network.state_dict().items()})
    torch.testing.assert_close(module.eval()(rows).logits, halved)


def test_suggestions_are_in_the_style_of_the_data_and_marked(tuned, tables, mlp_run):
    model, photo = from_pretrained(tuned), tables / "images/43.png"
    pairs = model.suggest(photo, 4)
    assert set(samples.QUESTIONS) <= {pair["question"] for pair in pairs}
    assert {(pair["answer"], pair["written_by"]) for pair in pairs} == {("yellow", "model")}
    assert [pair["question"] for pair in model.suggest(photo, 4)] == [pair["question"] for pair in pairs]
    with pytest.raises(UserError, match=r"conf/vlm\.yaml"):
        from_pretrained(mlp_run).suggest(photo)


def test_no_epochs_give_the_model_as_it_came_and_choices_follow_the_data(tables, tmp_path):
    model = fit(tables, tmp_path / "run", {"trainer.max_epochs": 0, "blind_baseline": True})
    assert model.metrics["test/blind_accuracy"] == 0.25
    assert model.settings.needs_choices
    assert model.metrics["test/accuracy"] == model.metrics["test/zero_shot_accuracy"]
    assert not any(adapter["up"].weight.any() for adapter in from_pretrained("run").network.adapters)


def test_validation_may_prefer_the_model_as_it_came(tables, tmp_path):
    model = fit(tables, tmp_path / "run", {"model.learning_rate": 1e-9, "trainer.max_epochs": 1})
    assert model.metrics["best_epoch"] == 0
    assert not any(adapter["up"].weight.any() for adapter in from_pretrained("run").network.adapters)


def test_choices_are_learned_in_folds(tables, tmp_path):
    metrics = fit(tables, tmp_path / "run", {"trainer.max_epochs": 6}, folds=2).metrics
    assert metrics["test/accuracy"] > 0.7 > metrics["test/zero_shot_accuracy"]


def test_a_resumed_run_ends_with_the_same_weights(tables, tmp_path, monkeypatch):
    options, step = {"model.network.dropout": 0.1, "trainer.max_epochs": 4}, VQAModule.training_step
    assert fit(tables, tmp_path / "whole", options).metrics["best_epoch"] > 1
    with monkeypatch.context() as crash, pytest.raises(ZeroDivisionError):
        crash.setattr(
            VQAModule, "training_step", lambda self, *rows: 1 / 0 if self.current_epoch else step(self, *rows)
        )
        fit(tables, tmp_path / "broken", options)
    train(resume=tmp_path / "broken")
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole")


def test_a_tuned_model_can_be_tuned_further(tuned, tables, tmp_path):
    model = train(tables, options={"trainer.max_epochs": 1, "wandb": False, "blind_baseline": False}, init=tuned)
    assert model.metrics["test/initial_accuracy"] == 1


def test_two_ranks_score_as_one_process_does(tables, tmp_path):
    options = [f"--{name}={value}" for name, value in (OPTIONS | {"model.network.tree_tokens": 100}).items()]
    python(PROJECT / "scripts/fit.py", tables, "-c", "vlm", "-c", "trainer/ddp_cpu", *options, "--out", "run")
    assert evaluate("run").items() <= metrics_of(tmp_path / "run").items()


@pytest.mark.parametrize("model", [*FAMILIES[1:], TEXT_ONLY])
def test_every_family_trains_in_a_plain_trainer_and_answers(tables, model):
    module = VQAModule(VLM(model, "Q" if model == TEXT_ONLY else "Q+I", layers=1), learning_rate=0.02)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    Trainer(max_steps=2, devices=1, num_sanity_val_steps=0, **quiet).fit(module, VQAData(tables, batch_size=8))
    assert all(adapter["up"].weight.any() for adapter in module.network.adapters)
    answers = module.to_model().answer(tables / "images/0.png", QUESTION, samples.COLOURS)
    assert sum(answer["score"] for answer in answers) == pytest.approx(1)


def test_a_photo_with_many_questions_is_read_in_bounded_trees(tables, tokens_read):
    model = fit(tables, "run", {"trainer.max_epochs": 0, "model.network.tree_tokens": 150})
    model.answer_batch([tables / "images/0.png"] * 60, [f"Is it {n}?" for n in range(60)], [["yes", "no"]] * 60)
    assert 100 < max(tokens_read) <= 150


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model.network.model": tiny_models.SIGLIP}, "can be tuned are"),
        ({"data.image_encoder": tiny_models.BACKBONE}, "Leave `data.image_encoder` unset"),
        ({"model.network.prompt": "Answer."}, "must hold {question}"),
        ({"model.network.beams": 0}, "at least 1"),
    ],
)
def test_mistakes_are_refused_before_any_image_is_encoded(tables, encoded_images, options, message):
    with pytest.raises(UserError, match=message):
        fit(tables, "run", options)
    assert not encoded_images


@pytest.mark.parametrize(
    ("entries", "written", "spelt"),
    [
        (["table", "2"], "A table.", "table"),
        (["table", "2"], "Two.", "2"),
        (["2", "two"], "Two.", "two"),
        (["table", "2"], "Coffee pot.", "coffee pot"),
        (["table", "2"], "MRI.", "MRI"),
        (["In the park.", "A dog."], "At home.", "At home."),
        (["In the park.", "A dog."], "Dog", "A dog."),
        (["table"], "", ""),
    ],
)
def test_written_answers_take_the_spelling_of_the_data(entries, written, spelt):
    assert FreeText("text", entries).spell(characters_of(written)) == spelt


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
def test_tuning_on_a_gpu_gives_a_model_that_answers_alike_on_a_cpu(tables, precision):
    model = fit(tables, "run", OPEN | {"trainer.max_epochs": 20, "trainer.precision": precision})
    assert model.network.model.device.type == "cuda"
    assert model.metrics["test/accuracy"] >= 0.75
    asked = tables / "images/40.png", QUESTION
    on_gpu, on_cpu = model.answer(*asked)[0], from_pretrained("run", device="cpu").answer(*asked)[0]
    assert (on_gpu["answer"], on_gpu["score"]) == (on_cpu["answer"], pytest.approx(on_cpu["score"], abs=0.05))
    assert model.suggest(asked[0])
