"""Filling the feature cache. Any number of processes can share the work, with no collectives."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from tqdm.auto import tqdm

from lightning_vqa.chunking import chunks
from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.encoders.sentences import BATCH_SIZE, SentenceEncoder
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import UserError
from lightning_vqa.features.rows import Features
from lightning_vqa.features.sharing import Progress, share_work
from lightning_vqa.features.store import Store
from lightning_vqa.files import DIGEST_SIZE, digest
from lightning_vqa.sources.images import Images

_IMAGES_A_COMMIT, _TEXTS_A_COMMIT = 64, 1024


class Photos:
    """A source's images by content. The manifest remembers each one's digest, so a warm start reads none."""

    def __init__(self, images: Images, names: Sequence[str]) -> None:
        self.images = images
        self.names = names
        self.problems: dict[str, str] = {}
        self._manifest = Store("manifest")
        locators = map(images.locator, names)
        self._locators = {name: locator and digest(locator) for name, locator in zip(names, locators, strict=True)}

    def digests(self) -> list[bytes | None]:
        """Each image's digest, or None if it is missing."""
        self._fill([], None)
        return self.known_digests(self.names)

    def features(self, encoder: ImageEncoder) -> dict[str, Features]:
        """Each image's features, encoding those that the cache lacks. Bad images get -1, and enter `problems`."""
        stores = {output: Store(encoder.cache_name(output)) for output in encoder.spec.outputs}
        self._fill(list(stores.values()), encoder)
        digests = self.known_digests(self.names)
        return {output: Features.at(store.rows(), store.find(digests)) for output, store in stores.items()}

    def known_digests(self, names: Sequence[str]) -> list[bytes | None]:
        positions = self._manifest.find([self._locators[name] or None for name in names])
        known = iter(self._manifest.rows()[positions[positions >= 0]].view(f"V{DIGEST_SIZE}").ravel().tolist())
        return [next(known) if position >= 0 else None for position in positions.tolist()]

    def _lacking(self, names: Sequence[str], stores: list[Store]) -> list[str]:
        for store in (self._manifest, *stores):
            store.refresh()
        pairs = zip(names, self.known_digests(names), strict=True)
        return [n for n, key in pairs if n not in self.problems and not (key and all(key in s for s in stores))]

    def _fill(self, stores: list[Store], encoder: ImageEncoder | None) -> None:
        self.problems |= {name: "it is missing" for name, locator in self._locators.items() if not locator}
        if not (lacking := set(self._lacking(self.names, stores))):
            return
        progress = tqdm(desc="Encoding images" if encoder else "Reading images", total=len(lacking), unit=" images")

        def do(part: Sequence[str]) -> None:
            names = self._lacking(part, stores)
            progress.update(len(lacking.intersection(part)) - len(names))
            for chunk in chunks(self.images.read(names), _IMAGES_A_COMMIT):
                self._commit(chunk, stores, encoder, pool)
                progress.update(len(chunk))

        parts = ((part[0], part) for part in self.images.parts(self.names) if not lacking.isdisjoint(part))
        with progress, ThreadPoolExecutor(min(32, torch.get_num_threads())) as pool:
            share_work(str(encoder and encoder.spec), parts, do)

    def _commit(
        self,
        chunk: list[tuple[str, bytes | None]],
        stores: list[Store],
        encoder: ImageEncoder | None,
        pool: ThreadPoolExecutor,
    ) -> None:
        self.problems |= {name: "it cannot be read" for name, content in chunk if content is None}
        keys = {name: digest(content) for name, content in chunk if content is not None}
        new = {keys[n]: c for n, c in chunk if c is not None and not all(keys[n] in store for store in stores)}
        if encoder and new:
            encoder.load()
            jobs = {key: pool.submit(encoder.prepare, content) for key, content in new.items()}
            prepared = {}
            for key, job in jobs.items():
                try:
                    prepared[key] = job.result()
                except UserError as error:
                    self.problems |= {name: str(error) for name in keys if keys[name] == key}
            if prepared:
                features = encoder.encode(list(prepared.values()))
                for output, store in zip(encoder.spec.outputs, stores, strict=True):
                    store.add(list(prepared), features[output])
        rows = np.frombuffer(b"".join(keys.values()), np.uint8).reshape(-1, DIGEST_SIZE)
        self._manifest.add([self._locators[name] for name in keys], rows)  # type: ignore[misc]


def encode_texts(spec: EncoderSpec, texts: Sequence[str], device: torch.device) -> Features:
    """Each text's vector, encoding those that the cache lacks."""
    encoder = SentenceEncoder(spec, device)
    store, keys = Store(encoder.cache_name()), [digest(text) for text in texts]
    positions = store.find(keys)
    if not (lacking := {keys[text]: texts[text] for text in np.flatnonzero(positions < 0).tolist()}):
        return Features.at(store.rows(), positions)

    def do(part: list[bytes]) -> None:
        store.refresh()
        part = [key for key in part if key in lacking]
        new = [key for key, position in zip(part, store.find(part), strict=True) if position < 0]
        new.sort(key=lambda key: len(lacking[key]))  # Batches then hold little padding.
        progress.update(len(part) - len(new))
        batches = []
        for batch in chunks(new, BATCH_SIZE):
            batches.append(encoder.encode([lacking[key] for key in batch]))
            progress.encoded(spec.name, batches[-1:])
        if new:
            store.add(new, np.concatenate(batches))

    # Parts are cut from all of the texts, so that every process cuts the same ones.
    parts = (part for part in chunks(dict.fromkeys(keys), _TEXTS_A_COMMIT) if not lacking.keys().isdisjoint(part))
    with Progress("texts", len(lacking)) as progress:
        share_work(str(spec), ((part[0].hex(), part) for part in parts), do)
    return Features.at(store.rows(), store.find(keys))
