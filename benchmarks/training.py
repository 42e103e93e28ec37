"""Training and scoring, side by side. Each comparison gives the baseline's seconds, then the product's."""

from statistics import median

import generated
import numpy as np
import plain
import torch
import yaml
from lightning.pytorch import Callback, seed_everything

from lightning_vqa import networks
from lightning_vqa.data.batches import Prediction
from lightning_vqa.data.module import VQAData
from lightning_vqa.files import shipped
from lightning_vqa.networks.batch import Needs
from lightning_vqa.networks.scorers import INPUT_SCALE
from lightning_vqa.sources import VQA, Visual7W
from lightning_vqa.training.module import VQAModule
from lightning_vqa.training.scoring import score_rows
from lightning_vqa.training.trainers import best_epoch, fit_aside, make_trainer

HALVES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16, "32-true": None}


class Recipe:
    """A shipped recipe, from which both sides take their settings."""

    def __init__(self, name, precision, **network):
        config = yaml.safe_load(shipped(f"conf/{name}.yaml").read_text())
        self.model, self.epochs, self.batch_size = (
            config["model"],
            config["trainer"]["max_epochs"],
            config["data"]["batch_size"],
        )
        described = self.model.pop("network")
        self.network = lambda: getattr(networks, described["class_path"])(**described["init_args"] | network)
        self.precision, self.half = precision, HALVES[precision]

    def data(self, source, **options):
        data = VQAData(source, batch_size=self.batch_size, **options)
        data.build(self.network().needs, plain.DEVICE)
        return data

    def ours(self, data, epochs):
        """The seconds spent by the end of each epoch, and the validation accuracies."""
        clock = Clock()
        trainer = fit_aside(
            VQAModule(self.network(), **self.model),
            data,
            max_epochs=epochs,
            precision=self.precision,
            callbacks=[clock],
        )
        self.batching_share = clock.batching / clock.seconds[-1]
        return clock.seconds, [epoch["val/accuracy"] for epoch in best_epoch(trainer).history]

    def baseline(self, model, columns, epochs):
        return plain.train(model, columns, epochs, self.batch_size, self.model["learning_rate"], self.half)


class Clock(Callback):
    def on_train_start(self, trainer, module):
        self.start, self.seconds, self.batching = plain.now(), [], 0.0
        batcher = trainer.datamodule.batcher

        def timed(*arguments):
            start = plain.time.perf_counter()
            batch = type(batcher).batch(batcher, *arguments)
            self.batching += plain.time.perf_counter() - start
            return batch

        batcher.batch = timed

    def on_train_epoch_end(self, trainer, module):
        self.seconds.append(plain.now() - self.start)


def image_features(data):
    images = data.batcher.images
    return images and INPUT_SCALE * images.scaler(images.features["pooled"].of(np.arange(len(data.corpus.image_names))))


def triplet_model(data):
    texts = data.batcher.texts
    vectors = texts.gather(np.arange(len(texts.texts)), Needs(vectors=True)).vectors
    return plain.TripletMLP(image_features(data), INPUT_SCALE * vectors)


def triplet_columns(data, split):
    rows, questions = data.splits.rows[split], data.batcher.questions
    arrays = questions.image[rows], questions.question[rows], questions.choices.padded(rows), questions.label[rows]
    return [torch.from_numpy(array).long() for array in arrays]


def lstm_model(data, network):
    settings = network.embedding, network.hidden, network.dropout, network.image_dropout
    return plain.QuestionLSTM(image_features(data), data.shapes.words, data.shapes.answers, *settings)


def lstm_columns(data, rows):
    texts = data.batcher.texts
    words = torch.from_numpy(texts.tokens.ids.padded(data.batcher.questions.question[rows]))
    return [torch.from_numpy(data.corpus.image[rows]).long(), texts.word_ids[words], (words >= 0).sum(1)]


def answer_rows(data):
    """One row for each human answer that is in the vocabulary."""
    texts, answers = data.corpus.answers
    classes = np.array([(data.preprocessing.answers.encode(text) or [-1])[0] for text in texts])
    given, counts = answers.take(data.training_rows)
    known = classes[given] >= 0
    return [*lstm_columns(data, np.repeat(data.training_rows, counts)[known]), torch.from_numpy(classes[given][known])]


def epoch_seconds(totals):
    return median(np.diff(totals))  # The first epoch warms up.


def generated_data(recipe, count, per_photo, **options):
    source = generated.Generated(count, per_photo)
    generated.cache_features(source.images(None), [f"photo {photo}" for photo in range(int(count / per_photo) + 1)])
    return recipe.data(source, **options)


def mlp_train(setup):
    recipe, epochs = Recipe("mlp", setup.precision), setup.repeats + 1
    data = generated_data(recipe, 24 * recipe.batch_size + 16, 4.9, text_encoder=setup.vectors)
    baseline = list(recipe.baseline(triplet_model(data), triplet_columns(data, "train"), epochs))
    ours, _ = recipe.ours(data, epochs)
    return (
        epoch_seconds(baseline),
        epoch_seconds(ours),
        f"{len(data.training_rows):,} questions; batching {recipe.batching_share:.0%}",
    )


def open_train(setup):
    recipe, epochs = Recipe("lstm", setup.precision), setup.repeats + 1
    data = generated_data(recipe, 10_016, 5.4)
    baseline = list(recipe.baseline(lstm_model(data, recipe.network()), answer_rows(data), epochs))
    ours, _ = recipe.ours(data, epochs)
    return (
        epoch_seconds(baseline),
        epoch_seconds(ours),
        f"{len(data.training_rows):,} questions; batching {recipe.batching_share:.0%}",
    )


def race(setup, baseline, ours):
    """Each side's seconds to the baseline's best validation accuracy, on curves averaged over seeds."""
    curves = []
    for side in (baseline, ours):
        runs = [side(seed_everything(seed, verbose=False)) for seed in range(setup.seeds)]
        curves.append(np.mean(runs, axis=0))
    (slow_seconds, slow_scores), (seconds, scores) = curves

    def times(target):
        return slow_seconds[slow_scores >= target][0], seconds[scores >= target].min(initial=np.inf)

    # Two equally good models peak a few questions apart, so both sides get the same small allowance.
    best, strict = slow_scores.max(), np.divide(*times(slow_scores.max()))
    outright = f"{strict:.1f}x" if strict else "not reached"
    note = f"{setup.seeds} seeds; bests {best:.1%} and {scores.max():.1%}; with no allowance, {outright}"
    return *times(best - 0.003), note


def time_to_accuracy(setup):
    recipe = Recipe("mlp", setup.precision)
    with setup.users_cache():
        encoders = {"image_encoder": "timm/resnet50.a1_in1k", "text_encoder": str(setup.sample("word2vec-sample.bin"))}
        data = recipe.data(Visual7W(), root=setup.sample("visual7w"), **encoders)
    *val, label = triplet_columns(data, "val")

    def baseline(_):
        model = triplet_model(data)
        epochs = recipe.baseline(model, triplet_columns(data, "train"), recipe.epochs)
        return np.transpose(
            [(s, (plain.predict(model, val, 256, recipe.half) == label).float().mean()) for s in epochs]
        )

    return race(setup, baseline, lambda _: recipe.ours(data, recipe.epochs))


def open_time_to_accuracy(setup):
    recipe = Recipe("lstm", setup.precision, inputs="Q")
    data = recipe.data(VQA(release=2), root=setup.sample("vqa-v2-text"))
    val, entries = data.splits.rows["val"], data.preprocessing.answers.entries

    def accuracy(model):
        classes = plain.predict(model, lstm_columns(data, val), 1024, recipe.half).tolist()
        return score_rows(
            data, val, {r: Prediction([entries[c]], 0) for r, c in zip(val.tolist(), classes, strict=True)}
        ).mean()

    def baseline(_):
        model = lstm_model(data, recipe.network())
        # Each of its epochs has ten times the updates, so it needs fewer.
        return np.transpose([(seconds, accuracy(model)) for seconds in recipe.baseline(model, answer_rows(data), 2)])

    return race(setup, baseline, lambda _: recipe.ours(data, recipe.epochs))


def mlp_score(setup):
    class WithFeatures(VQA):
        def images(self, root):
            return generated.NamesAsImages()

    source, root, recipe = WithFeatures(test=False), setup.sample("vqa-v1-text"), Recipe("mlp", "32-true")
    generated.cache_features(source.images(root), sorted(set(source.questions(root)["image"])))
    data = recipe.data(source, root=root, text_encoder=str(setup.sample("word2vec-sample.bin")))
    module, trainer = VQAModule(recipe.network()), make_trainer(enable_progress_bar=False)
    module.build(data, plain.DEVICE)
    model, (*columns, _) = triplet_model(data), triplet_columns(data, "val")
    # The baseline gets the batch size that suits it: at ours, its activations would take over a gigabyte.
    return *setup.alternate(
        lambda: plain.predict(model, columns, 48), lambda: module.predict_held_out(trainer, data)
    ), f"{len(columns[0]):,} questions, fp32"
