"""The data that a folder's predictions were made on."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentError, ArgumentParser

from lightning_vqa.errors import NoImages
from lightning_vqa.files import cache_folder
from lightning_vqa.sources import EasyVQA, Source, Table, find_source
from lightning_vqa.sources.images import Images
from lightning_vqa.sources.published import Published
from lightning_vqa.training.folders import RunFolder


@dataclass(frozen=True)
class Origin:
    """A source with its root. There is no source if it was the user's own class, and cannot be imported here."""

    source: Source | None
    root: Path | None

    @classmethod
    def of(cls, folder: RunFolder, data: Any = None) -> "Origin":
        """That in the folder's config, or else the user's `data` read in the same way."""
        saved = folder.read_config()["data"]
        source, root = _saved_source(saved), Path(saved["root"]) if saved.get("root") else None
        if isinstance(data, Source):
            return cls(data, root)
        return cls(source, root) if data is None else cls(*find_source(data, source))

    @property
    def title(self) -> str:
        """What to call the data. Of a path, only the last part is given away."""
        if self.root and (self.source is None or self.source.own_data):
            return self.root.name
        return self.source.public_options().get("repo") or self.source.title if self.source else "Own data"

    def images(self) -> Images:
        """The reader of the images. No archive is downloaded for the sake of a few of them."""
        if self.source is None:
            raise NoImages("The class of the data's source cannot be imported.")
        if self.root is None and isinstance(self.source, Table):
            raise NoImages("The data was given from memory.")
        if self.root is None and isinstance(self.source, Published):
            return self.source.images(cache_folder("downloads"))
        return self.source.images(self.root)


def _saved_source(saved: dict[str, Any]) -> Source | None:
    """Built without the DataModule, whose imports take far longer than the report."""
    if not saved.get("source"):
        return find_source(saved["root"])[0] if saved.get("root") and Path(saved["root"]).exists() else EasyVQA()
    parser = ArgumentParser(exit_on_error=False)
    parser.add_argument("--source", type=Source)
    with suppress(ArgumentError):
        return parser.instantiate(parser.parse_object({"source": saved["source"]})).source
    return None
