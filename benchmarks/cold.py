"""From raw files to a saved model, beside the same training on features from plain transformers."""

import tempfile
from pathlib import Path

import numpy as np
import plain
import torch
import transformers
from PIL import Image
from torch.utils.data import DataLoader

from lightning_vqa import VQAData, train
from lightning_vqa.chunking import chunks
from lightning_vqa.tables.writing import write_table

SIGLIP, MINILM = "google/siglip-base-patch16-224", "sentence-transformers/all-MiniLM-L6-v2"


def write_part(sample, photos, folder):
    """Some of a sample's photos as files, and their questions as a table. Returns the files and the distinct texts."""
    data = VQAData(sample)
    table, names = data.corpus.table, data.corpus.table.image_names
    chosen = np.sort(np.random.default_rng(0).permutation(len(names))[:photos])
    files = {names[image]: folder / f"{image}.jpg" for image in chosen}
    for name, content in data.source.images(data.root).read(list(files)):
        files[name].write_bytes(content)
    rows, texts = [], set()
    for row in table.arrow.filter(np.isin(table.image, chosen)).to_pylist():
        own = {"split": row["split"], "image": files[row["image"]].name, "question": row["question"]}
        rows.append(own | {"answer": row["answers"][0]} | ({"choices": row["choices"]} if row["choices"] else {}))
        texts |= {row["question"], *(row["choices"] or (row["answers"] if row["split"] == "train" else ()))}
    write_table(folder / "table.jsonl", rows)
    return list(files.values()), sorted(texts, key=len)


@torch.inference_mode()
def plain_features(files, texts):
    """Each distinct photo and text through SigLIP in the device's 16-bit type, and each text through MiniLM."""
    size = 256 if plain.DEVICE.type == "cuda" else 8
    siglip = transformers.AutoModel.from_pretrained(SIGLIP, dtype=plain.HALF or torch.float32).to(plain.DEVICE)
    processor, features = transformers.AutoProcessor.from_pretrained(SIGLIP), []

    def load(paths):
        return processor(images=[Image.open(path).convert("RGB") for path in paths], return_tensors="pt").pixel_values

    for pixels in DataLoader(files, size, collate_fn=load, num_workers=torch.get_num_threads()):
        output = siglip.vision_model(pixels.to(plain.DEVICE, siglip.dtype))
        features += [output.pooler_output.cpu(), output.last_hidden_state.cpu()]
    for part in chunks(texts, 4 * size):
        tokens = processor.tokenizer(part, padding="max_length", max_length=64, truncation=True, return_tensors="pt")
        features.append(siglip.text_model(tokens.input_ids.to(plain.DEVICE)).pooler_output.cpu())
    minilm = transformers.AutoModel.from_pretrained(MINILM, dtype=siglip.dtype).to(plain.DEVICE)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    for part in chunks(texts, 4 * size):
        tokens = tokenizer(part, padding=True, truncation=True, return_tensors="pt").to(plain.DEVICE)
        features.append((minilm(**tokens).last_hidden_state * tokens.attention_mask[..., None]).sum(1).cpu())
    return features


def cold_start(setup, recipe, sample):
    folder = Path(tempfile.mkdtemp(dir=setup.folder))
    files, texts = write_part(setup.sample(sample), setup.photos, folder)

    def fit():
        options = {"wandb": False, "blind_baseline": False, "trainer.precision": setup.precision}
        train(folder, recipe, options, out=Path(tempfile.mkdtemp(dir=setup.folder), "run"))

    plain_features(files[:1], texts[:1])  # So that neither side is timed downloading or importing.
    with setup.empty_cache():
        encoding, cold, warm = setup.alternate(lambda: plain_features(files, texts), fit, fit, repeats=1)
    alone = f"encoding alone is {encoding / (cold - warm):.2f}x"
    return encoding + warm, cold, f"{len(files):,} photos and {len(texts):,} texts of {sample}; {alone}"


def best_cold(setup):
    return cold_start(setup, "best", "visual7w")


def best_open_cold(setup):
    return cold_start(setup, "best_open", "daquar-small.zip")
