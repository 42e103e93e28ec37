"""The baseline: the same networks as a competent user would write them in plain PyTorch.

Features are already in memory. Triplets are concatenated, each human answer is a row, and the backbone is an eager
torchvision model behind a DataLoader. It gets the same batch size, precision and fused optimiser as the product.
"""

import io
import math
import time

import torch
import torchvision
from PIL import Image
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
WEIGHTS = torchvision.models.ResNet101_Weights.IMAGENET1K_V1


def now():
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


class TripletMLP(nn.Module):
    def __init__(self, images, texts, hidden=8192):
        super().__init__()
        self.images, self.texts = images.to(DEVICE), texts.to(DEVICE)
        width = images.shape[1] + 2 * texts.shape[1]
        self.layers = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(0.125), nn.Linear(hidden, 1))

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

    def loss(self, image, words, length, answer):
        return F.cross_entropy(self(image, words, length), answer)


def train(model, columns, epochs, batch_size, learning_rate, half):
    """Yields the seconds spent so far, after each epoch."""
    model.to(DEVICE)
    columns = [column.to(DEVICE) for column in columns]
    optimizer = torch.optim.AdamW(model.parameters(), learning_rate, fused=True)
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
    network = torchvision.models.resnet101(weights=WEIGHTS).eval().to(DEVICE)
    network.fc = nn.Identity()
    return network


def load_picture(source):
    return WEIGHTS.transforms()(Image.open(io.BytesIO(source) if isinstance(source, bytes) else source).convert("RGB"))


def stack_files(paths):
    return torch.stack([load_picture(path) for path in paths])


def stack_rows(rows):
    return stack_files(row["image"]["bytes"] for row in rows)


@torch.inference_mode()
def extract(network, dataset, collate, half=torch.float16 if DEVICE.type == "cuda" else None):
    loader = DataLoader(
        dataset, 64 if DEVICE.type == "cuda" else 8, collate_fn=collate, num_workers=torch.get_num_threads()
    )
    with torch.autocast(DEVICE.type, half, enabled=half is not None):
        return torch.cat([network(pixels.to(DEVICE)).float().cpu() for pixels in loader])


@torch.inference_mode()
def answer(network, model, vectors, path, question, choices):
    model.images = 8 * F.normalize(network(load_picture(path)[None].to(DEVICE)))
    means = [vectors.get_mean_vector(text.lower().strip("?.").split()) for text in (question, *choices)]
    model.texts = 8 * F.normalize(torch.stack([torch.from_numpy(mean) for mean in means])).to(DEVICE)
    return choices[model([0], [0], torch.arange(1, len(means))[None]).argmax()]
