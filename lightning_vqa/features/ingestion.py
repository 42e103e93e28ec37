"""Reading into the cache the images that it lacks, each once for both its record and its features."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch

from lightning_vqa.chunking import chunks
from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.encoders.pictures import decode, is_jpeg
from lightning_vqa.encoders.scans import is_scan
from lightning_vqa.errors import UserError
from lightning_vqa.features.rows import Features
from lightning_vqa.features.sharing import Progress, share_work
from lightning_vqa.features.store import Store
from lightning_vqa.features.survey import Surveys, describe, digests_of
from lightning_vqa.files import digest
from lightning_vqa.sources.images import Images

_IMAGES_A_COMMIT = 64
# A signature is always made from this decoding, whatever the encoder. It is the one that 224-pixel encoders use.
_SURVEYED_SIDE = 448


@dataclass
class _Examined:
    """What came of decoding one file."""

    record: np.ndarray
    views: np.ndarray | None = None  # Only if it is to be encoded.
    problem: str = ""


class Ingestion:
    """Brings the cache up to date with some of a source's images. With no encoder it only surveys them."""

    def __init__(self, images: Images, names: Sequence[str], encoder: ImageEncoder | None = None) -> None:
        self.images = images
        self.names = names
        self.encoder = encoder
        self._locators = {name: digest(locator) for name in names if (locator := images.locator(name))}
        self.problems = {name: "it is missing" for name in names if name not in self._locators}
        self._surveys = Surveys()
        self._stores = {output: Store(encoder.cache_name(output)) for output in encoder.spec.outputs} if encoder else {}

    def run(self) -> np.ndarray:
        """Survey and encode whatever is lacking, and return every image's record. Bad images enter `problems`."""
        records = self._records(self.names)
        if not (lacking := set(self._lacking(self.names, records))):
            return records

        def do(part: Sequence[str]) -> None:
            names = self._lacking(part, self._records(part))  # Another process may have done some since.
            progress.update(len(lacking.intersection(part)) - len(names))
            for chunk in chunks(self.images.read(names), _IMAGES_A_COMMIT):
                self._commit(chunk, pool, progress)

        parts = ((part[0], part) for part in self.images.parts(self.names) if not lacking.isdisjoint(part))
        with Progress("images", len(lacking)) as progress, ThreadPoolExecutor(min(32, torch.get_num_threads())) as pool:
            share_work(str(self.encoder and self.encoder.spec), parts, do)
        return self._records(self.names)

    def features(self, records: np.ndarray) -> dict[str, Features]:
        """The cached features of these records' images."""
        keys = self._feature_keys(records)
        for store in self._stores.values():
            store.refresh()
        return {output: Features.at(store.rows(), store.find(keys)) for output, store in self._stores.items()}

    def _records(self, names: Sequence[str]) -> np.ndarray:
        return self._surveys.get([self._locators.get(name) for name in names])

    def _feature_keys(self, records: np.ndarray) -> list[bytes | None]:
        """A scan's features depend on the scale, so it has no key until that is settled."""
        keys = digests_of(records)
        for scan in np.flatnonzero(records["is_scan"]).tolist():
            if not self.encoder or self.encoder.spec.awaits_scale:
                keys[scan] = None
            elif scale := self.encoder.spec.scale:
                keys[scan] = digest(records["digest"][scan].tobytes() + scale.encode())
        return keys

    def _unencoded(self, keys: Sequence[bytes | None]) -> np.ndarray:
        absent = np.zeros(len(keys), bool)
        for store in self._stores.values():
            store.refresh()
            absent |= store.find(keys) < 0
        return absent & np.array([key is not None for key in keys], bool)

    def _lacking(self, names: Sequence[str], records: np.ndarray) -> list[str]:
        lacks = ~records["digest"].any(1) | self._unencoded(self._feature_keys(records))
        return [names[image] for image in np.flatnonzero(lacks).tolist() if names[image] not in self.problems]

    def _commit(self, chunk: list[tuple[str, bytes | None]], pool: ThreadPoolExecutor, progress: Progress) -> None:
        self.problems |= {name: "it cannot be read" for name, content in chunk if content is None}
        contents = {name: content for name, content in chunk if content is not None}
        digests = dict(zip(contents, pool.map(digest, contents.values()), strict=True))
        distinct = {key: name for name, key in digests.items()}

        # An image that has no record yet is taken to be no scan. If it is one, the second run puts that right.
        records = self._records(list(distinct.values()))
        keys = zip(distinct, digests_of(records), self._feature_keys(records), strict=True)
        wanted = self._unencoded([key if known else own for own, known, key in keys])
        if self.encoder and wanted.any():
            self.encoder.load()
        jobs = pool.map(self._examine, distinct, [contents[name] for name in distinct.values()], wanted)
        examined = dict(zip(distinct, jobs, strict=True))

        encoded = self._encode([image for image in examined.values() if image.views is not None], progress)
        self.problems |= {name: examined[key].problem for name, key in digests.items() if examined[key].problem}
        if digests:
            records = np.stack([examined[key].record for key in digests.values()])
            self._surveys.add([self._locators[name] for name in digests], records)
        progress.update(len(chunk) - encoded)

    def _examine(self, key: bytes, content: bytes, wanted: bool) -> _Examined:
        try:
            picture = decode(content, _SURVEYED_SIDE)
            examined = _Examined(describe(key, picture))
            if self.encoder and wanted and not (is_scan(picture) and self.encoder.spec.awaits_scale):
                reusable = self.encoder.decoded_side == _SURVEYED_SIDE or not is_jpeg(content)
                examined.views = self.encoder.prepare(picture if reusable else content)
        except UserError as error:
            return _Examined(describe(key, None), problem=str(error))
        return examined

    def _encode(self, images: list[_Examined], progress: Progress) -> int:
        """Encode and store those whose features are lacking, and return how many that was."""
        if not (self.encoder and images):
            return 0
        keys = self._feature_keys(np.stack([image.record for image in images]))
        new = {
            key: image.views
            for key, image, unencoded in zip(keys, images, self._unencoded(keys), strict=True)
            if unencoded and key and image.views is not None
        }
        batches = []
        for batch in chunks(new.values(), self.encoder.images_a_batch):
            batches.append(self.encoder.encode(batch))
            progress.encoded(self.encoder.spec.name, list(batches[-1].values()))
        for output, store in self._stores.items() if new else ():
            store.add(list(new), np.concatenate([batch[output] for batch in batches]))
        return len(new)
