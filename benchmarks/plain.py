"""The baseline: the same networks as a competent user would write them in plain PyTorch.

Features are already in memory. Triplets are concatenated, human answers are soft targets, and the backbone is a
channels-last torchvision model behind a DataLoader. It gets the product's batch size, precision and fused optimiser.
"""

import functools
import io
import math
import time

import torch
import torchvision
from PIL import Image
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader

from lightning_vqa.hardware import default_device, half_precision

DEVICE = default_device()
HALF = half_precision(DEVICE)
WEIGHTS = torchvision.models.ResNet101_Weights.IMAGENET1K_V1
clock = time.perf_counter


def now():
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return clock()


def seconds(call):
    start = now()
    call()
    return now() - start


class TripletMLP(nn.Module):
    def __init__(self, images, texts, hidden, dropout):
        super().__init__()
        self.images, self.texts = images.to(DEVICE), texts.to(DEVICE)
        width = images.shape[1] + 2 * texts.shape[1]
        self.layers = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, 1))

    def forward(self, image, question, choices):
        context = torch.cat([self.images[image], self.texts[question]], 1)[:, None].expand(-1, choices.shape[1], -1)
        return self.layers(torch.cat([context, self.texts[choices]], 2)).squeeze(2).float()

    def loss(self, image, question, choices, label):
        priority = torch.rand(choices.shape, device=DEVICE).scatter(1, label[:, None], -1.0)
        logits = self(image, question, choices.gather(1, priority.argsort(1)[:, :3]))
        return F.binary_cross_entropy_with_logits(logits, logits.new_tensor([1, 0, 0]).expand_as(logits))


class QuestionLSTM(nn.Module):
    def __init__(self, images, words, answers, embedding, hidden, dropout, image_dropout):
        super().__init__()
        self.images = None if images is None else images.to(DEVICE)
        self.embedding, self.drop = nn.Embedding(words, embedding), nn.Dropout(dropout)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.lstm = nn.LSTM(embedding, hidden, batch_first=True)
        if images is not None:
            self.project = nn.Sequential(nn.Dropout(image_dropout), nn.Linear(images.shape[1], hidden), nn.ReLU())
        self.output = nn.Linear(hidden, answers)

    def forward(self, image, words, length):
        # Padded to the batch's longest question, which on a CPU is faster than packing.
        states, _ = self.lstm(self.drop(self.embedding(words[:, : length.max()])))
        merged = states[torch.arange(len(words)), length - 1]
        if self.images is not None:
            merged = merged * self.project(self.images[image])
        return self.output(self.drop(merged)).float()

    def loss(self, image, words, length, answers):
        known = answers >= 0
        of_answers = self(image, words, length).log_softmax(1).gather(1, answers.clamp(min=0))
        return -(of_answers * known).sum() / known.sum()


def train(model, columns, epochs, batch_size, learning_rate, weight_decay, half):
    """Yields the seconds spent so far, after each epoch."""
    model.to(DEVICE)
    columns = [column.to(DEVICE) for column in columns]
    optimizer = torch.optim.AdamW(model.parameters(), learning_rate, weight_decay=weight_decay, fused=True)
    steps = epochs * math.ceil(len(columns[0]) / batch_size)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, learning_rate, steps, pct_start=0.1, cycle_momentum=False)
    scaler = torch.amp.GradScaler(enabled=half == torch.float16)
    start = now()
    for _ in range(epochs):
        model.train()
        for rows in torch.randperm(len(columns[0]), device=DEVICE).split(batch_size):
            with torch.autocast(DEVICE.type, half, enabled=half is not None):
                loss = model.loss(*(column[rows] for column in columns))
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            schedule.step()
        yield now() - start


@torch.inference_mode()
def predict(model, columns, batch_size, half=None):
    model.to(DEVICE).eval()
    batches = zip(*(column.to(DEVICE).split(batch_size) for column in columns), strict=True)
    with torch.autocast(DEVICE.type, half, enabled=half is not None):
        return torch.cat([model(*batch).argmax(1) for batch in batches]).cpu()


def backbone():
    network = torchvision.models.resnet101(weights=WEIGHTS).eval()
    network.fc = nn.Identity()
    return network.to(DEVICE, HALF, memory_format=torch.channels_last)


def load_picture(source):
    return WEIGHTS.transforms()(Image.open(io.BytesIO(source) if isinstance(source, bytes) else source).convert("RGB"))


def stack_files(sources):
    return torch.stack([load_picture(source) for source in sources])


def encode(network, pixels):
    return network(pixels.to(DEVICE, HALF, memory_format=torch.channels_last)).float()


@torch.inference_mode()
def extract(network, dataset, collate):
    size = 64 if DEVICE.type == "cuda" else 8
    loader = DataLoader(dataset, size, collate_fn=collate, num_workers=torch.get_num_threads())
    return torch.cat([encode(network, pixels).cpu() for pixels in loader])


class Answerer:
    def __init__(self, network, vectors):
        self.vectors = vectors
        self.model = TripletMLP(torch.empty(1, 2048), torch.empty(1, 300), 8192, 0).to(DEVICE).eval()
        self.features = functools.cache(lambda path: 8 * F.normalize(encode(network, stack_files([path]))))

    @torch.inference_mode()
    def answer(self, path, question, choices):
        means = [self.vectors.get_mean_vector(text.lower().strip("?.").split()) for text in (question, *choices)]
        self.model.images = self.features(path)
        self.model.texts = 8 * F.normalize(torch.stack([torch.from_numpy(mean) for mean in means])).to(DEVICE)
        return choices[self.model([0], [0], torch.arange(1, len(means))[None]).argmax()]
