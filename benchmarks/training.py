"""Training and scoring, side by side."""

from statistics import median

import generated
import numpy as np
import plain
import torch
import yaml
from lightning.pytorch import Callback, seed_everything

from lightning_vqa import VQAData, VQAModule, networks
from lightning_vqa.files import shipped
from lightning_vqa.networks import Reads
from lightning_vqa.networks.layers import INPUT_SCALE
from lightning_vqa.sources import VQA, Visual7W
from lightning_vqa.training.predictions import predict_on_every_rank
from lightning_vqa.training.trainers import fit

HALVES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16, "32-true": None}


class Trial:
    """A shipped recipe on some data. Both sides take their settings and their features from it."""

    def __init__(self, recipe, precision, source, network=None, **data):
        config = yaml.safe_load(shipped(f"conf/{recipe}.yaml").read_text())
        self.optimisation, self.epochs = config["model"], config["trainer"]["max_epochs"]
        described = self.optimisation.pop("network")
        self.network = getattr(networks, described["class_path"])(**described["init_args"] | (network or {}))
        self.precision, self.half = precision, HALVES[precision]
        task = "choices" if self.network.needs_choices else "open"
        self.data = VQAData(source, task=task, **config["data"] | data)
        self.module = self.built()
        self.prepared = self.module.prepared(self.data)
        self.batcher, self.rows = self.prepared.batcher, self.prepared.training_rows

    def built(self):
        module = VQAModule(self.network, **self.optimisation)
        module.build(self.data, plain.DEVICE)
        return module

    def ours(self, epochs):
        """The seconds spent by the end of each epoch, and the validation accuracies."""
        clock = Clock()
        best = fit(self.built(), self.data, [clock], max_epochs=epochs, precision=self.precision)
        return clock.seconds, [epoch["val/accuracy"] for epoch in best.history]

    def baseline(self, model, columns, epochs):
        """Yields the seconds spent by the end of each epoch."""
        rate, decay = (self.module.hparams[name] for name in ("learning_rate", "weight_decay"))
        return plain.train(model, columns, epochs, self.data.batch_size, rate, decay, self.half)

    def image_features(self):
        images, every = self.batcher.images, np.arange(len(self.prepared.corpus.table.image_names))
        return images and INPUT_SCALE * images.scaler(images.features["pooled"].of(every))

    def triplet_model(self):
        texts = self.batcher.texts
        vectors = texts.gather(np.arange(len(texts.texts)), Reads()).vectors
        return plain.TripletMLP(self.image_features(), INPUT_SCALE * vectors, self.network.hidden, self.network.dropout)

    def triplet_columns(self, rows):
        questions = self.batcher.questions
        arrays = questions.image[rows], questions.question[rows], questions.choices.padded(rows), questions.label[rows]
        return [torch.from_numpy(array).long() for array in arrays]

    def lstm_model(self):
        network, shapes = self.network, self.prepared.shapes
        settings = network.embedding, network.hidden, network.dropout, network.image_dropout
        return plain.QuestionLSTM(self.image_features(), shapes.words, shapes.answers, *settings)

    def lstm_columns(self, rows):
        texts, questions = self.batcher.texts, self.batcher.questions
        words = torch.from_numpy(texts.tokens.ids.padded(questions.question[rows]))
        return [torch.from_numpy(questions.image[rows]).long(), texts.word_ids[words], (words >= 0).sum(1)]

    def lstm_training_columns(self):
        """The last holds each question's ten answers as classes, with -1 for those outside the vocabulary."""
        questions, vocabulary = self.batcher.questions, self.prepared.preprocessing.answers
        classes = np.array([(vocabulary.encode(text) or [-1])[0] for text in questions.answer_texts] + [-1])
        return [*self.lstm_columns(self.rows), torch.from_numpy(classes[questions.answers.padded(self.rows)])]


class Clock(Callback):
    def on_train_start(self, trainer, module):
        self.start, self.seconds = plain.now(), []

    def on_train_epoch_end(self, trainer, module):
        self.seconds.append(plain.now() - self.start)


def generated_source(count, per_photo):
    source = generated.Generated(count, per_photo)
    generated.cache_features(source.images(None), [f"photo {photo}" for photo in range(int(count / per_photo) + 1)])
    return source


def one_epoch(setup, trial, model, columns):
    epochs = setup.repeats + 1  # The first warms up.
    baseline, (ours, _) = list(trial.baseline(model, columns, epochs)), trial.ours(epochs)
    return median(np.diff(baseline)), median(np.diff(ours)), f"an epoch of {len(trial.rows):,} generated questions"


def mlp_train(setup):
    trial = Trial("mlp", setup.precision, generated_source(6160, 4.9), text_encoder=setup.vectors)
    return one_epoch(setup, trial, trial.triplet_model(), trial.triplet_columns(trial.rows))


def open_train(setup):
    trial = Trial("lstm", setup.precision, generated_source(10_016, 5.4))
    return one_epoch(setup, trial, trial.lstm_model(), trial.lstm_training_columns())


def race(setup, trial, make_model, columns, accuracy):
    """Each side's seconds to the baseline's best validation accuracy, on curves averaged over the seeds."""

    def baseline():
        model = make_model()
        return np.transpose([(seconds, accuracy(model)) for seconds in trial.baseline(model, columns, trial.epochs)])

    def mean_curve(side):
        curves = []
        for seed in range(setup.seeds):
            seed_everything(seed, verbose=False)
            curves.append(side())
        return np.mean(curves, axis=0)

    (their_seconds, theirs), (our_seconds, ours) = mean_curve(baseline), mean_curve(lambda: trial.ours(trial.epochs))

    def seconds_to(target):
        return their_seconds[theirs >= target][0], our_seconds[ours >= target].min(initial=np.inf)

    note = f"the baseline's best is {theirs.max():.2%}, and ours {ours.max():.2%}"
    if ours.max() < theirs.max():
        note += f", so ours never gets there; it reaches its own {np.divide(*seconds_to(ours.max())):.1f}x sooner"
    return *seconds_to(theirs.max()), note


def time_to_accuracy(setup):
    encoders = {"image_encoder": "timm/resnet50.a1_in1k", "text_encoder": str(setup.sample("word2vec-sample.bin"))}
    with setup.users_cache():
        trial = Trial("mlp", setup.precision, Visual7W(), root=setup.sample("visual7w"), **encoders)
        *val, label = trial.triplet_columns(trial.data.splits["val"])

        def accuracy(model):
            return (plain.predict(model, val, 256, trial.half) == label).float().mean().item()

        return race(setup, trial, trial.triplet_model, trial.triplet_columns(trial.rows), accuracy)


def open_time_to_accuracy(setup):
    trial = Trial("lstm", setup.precision, VQA(release=2), {"inputs": "Q"}, root=setup.sample("vqa-v2-text"))
    val, entries = trial.data.splits["val"], trial.prepared.preprocessing.answers.entries
    columns = trial.lstm_columns(val)

    def accuracy(model):
        classes = plain.predict(model, columns, 1024, trial.half).tolist()
        return trial.prepared.corpus.score(val, [[entries[entry]] for entry in classes]).mean()

    return race(setup, trial, trial.lstm_model, trial.lstm_training_columns(), accuracy)


def mlp_score(setup):
    class WithFeatures(VQA):
        def images(self, root):
            return generated.NamesAsImages()

    source, root = WithFeatures(test=False), setup.sample("vqa-v1-text")
    generated.cache_features(source.images(root), source.table(root)["image"].unique().to_pylist())
    trial = Trial("mlp", "32-true", source, root=root, text_encoder=str(setup.sample("word2vec-sample.bin")))
    val = trial.data.splits["val"]
    model, (*columns, _) = trial.triplet_model(), trial.triplet_columns(val)
    # The baseline gets the batch size that suits it: at ours, its activations would take over a gigabyte.
    return *setup.alternate(
        lambda: plain.predict(model, columns, 48),
        lambda: predict_on_every_rank(trial.module.trained, trial.prepared, val, plain.DEVICE),
    ), f"{len(val):,} questions with 18 choices, in fp32"
