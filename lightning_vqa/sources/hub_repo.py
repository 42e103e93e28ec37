"""The data files of a Hugging Face repo: which they are, what they hold, and how to stream them."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

from lightning_vqa.errors import UserError
from lightning_vqa.files import cache_folder, cached, fingerprint, read_json, stamp, write_json
from lightning_vqa.messages import log
from lightning_vqa.tables.names import a_few, split_named
from lightning_vqa.tables.parquet import class_name, parquet_sheet
from lightning_vqa.tables.sheets import Reader, Records, Sheet

_BLOCK_SIZE = 65_536  # The default of 5 MB reads far past each column of text, into the images.
_TIMEOUT = 10


@dataclass
class HubRepo:
    """A data set on the Hub, or a local copy of its repo. The arguments are those of `datasets.load_dataset`."""

    path: str
    subset: str | None
    revision: str | None
    data_files: dict[str, str] | None

    def version(self) -> object:
        """What changes when the data files do, and at no other commit."""
        return self._manifest["versions"], self._manifest["classes"]

    def unused_splits(self) -> list[str]:
        """The splits whose names are not those of train, val or test."""
        return [name for name in self._manifest["files"] if name not in self._splits()]

    def sheets(self, only: str | None = None) -> Iterator[Sheet]:
        """Each shard, or the one named."""
        for name, split in self._splits().items():
            for shard, (version, open_shard) in enumerate(self._shards(name)):
                if only in (None, f"{name}/{shard}"):
                    with self._explained():
                        sheet = open_shard(f"{name}/{shard}")
                    read, skim = partial(self._read, sheet.read), partial(self._read, sheet.skim)
                    yield replace(sheet, read=read, read_lightly=skim, split=split, version=version)

    def _splits(self) -> dict[str, str | None]:
        names = list(self._manifest["files"])
        if len(names) == 1:  # `datasets` calls any lone split "train", which says nothing of how to split it.
            return {names[0]: None}
        splits: dict[str, str | None] = {}
        for name in sorted(names, key=len):  # Of `test` and `testmini`, the plain one.
            if (split := split_named(name)) and split not in splits.values():
                splits[name] = split
        if not splits:
            raise UserError(f"None of the splits {a_few(names)} is train, val or test. Set `data.source.data_files`.")
        return {name: splits[name] for name in names if name in splits}

    def _shards(self, split: str) -> list[tuple[str, Callable[[str], Sheet]]]:
        """Each shard's version, and how to open it under a name."""
        files, versions = self._manifest["files"][split], self._manifest["versions"][split]
        if self._manifest["plain_parquet"]:
            opened = partial(parquet_sheet, classes=self._manifest["classes"])
            return [(v, partial(opened, open_file=partial(_open, url))) for url, v in zip(files, versions, strict=True)]
        with self._explained():
            stream = self._builder().as_streaming_dataset(split)
            stream = stream if stream.features else stream._resolve_features()
        return [(fingerprint(versions), partial(_streamed_sheet, stream, shard)) for shard in range(stream.num_shards)]

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        """The files of each split. The Hub's are kept for each commit, so that a warm start needs no network."""
        if self._is_local:
            return self._list_files()
        path = cache_folder("hub") / f"{fingerprint(self.path, self.subset, self.data_files, self._commit)}.json"
        return cached(path, lambda scratch: write_json(scratch, self._list_files()), read_json)

    def _list_files(self) -> dict[str, Any]:
        with self._explained():
            builder, contents = self._builder(), self._contents()
        files = {str(split): list(urls) for split, urls in builder.config.data_files.items()}

        def version(url: str) -> str:
            if Path(url).is_file():
                return stamp(Path(url))
            return contents.get(url.partition(f"@{self._commit}/")[2], url)

        features = builder.info.features or {}
        is_plain = not any("::" in url for urls in files.values() for url in urls)
        return {
            "files": files,
            "versions": {split: list(map(version, urls)) for split, urls in files.items()},
            "classes": {name: feature.names for name, feature in features.items() if hasattr(feature, "names")},
            "plain_parquet": builder.name == "parquet" and is_plain,
        }

    def _contents(self) -> dict[str, str]:
        """The hash of each file in the repo."""
        if self._is_local:
            return {}
        from huggingface_hub import dataset_info

        files = dataset_info(self.path, revision=self._commit, files_metadata=True).siblings or []
        return {file.rfilename: file.blob_id for file in files if file.blob_id}

    def _builder(self) -> Any:
        import datasets

        return datasets.load_dataset_builder(self.path, self.subset, data_files=self.data_files, revision=self._commit)

    @property
    def _is_local(self) -> bool:
        return Path(self.path).exists()

    @cached_property
    def _commit(self) -> str | None:
        """The commit that the revision names, or the last that it was seen to name if the Hub cannot be reached."""
        if self._is_local or re.fullmatch("[0-9a-f]{40}", self.revision or ""):
            return self.revision
        from huggingface_hub import dataset_info

        last_seen = cache_folder("hub") / f"{fingerprint(self.path, self.revision)}.json"
        try:
            with self._explained():
                write_json(last_seen, dataset_info(self.path, revision=self.revision, timeout=_TIMEOUT).sha)
        except UserError as error:
            if not last_seen.exists():
                raise
            log.warning(f"The Hub did not answer ({type(error.__cause__).__name__}), so {self.path} is as last seen.")
        return read_json(last_seen)

    def _read(self, read: Reader, columns: list[str]) -> Records:
        with self._explained():
            yield from read(columns)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except Exception as error:  # The network, the Hub and each file format raise unrelated classes.
            reason = " ".join(f"{type(error).__name__}: {error}".split())[:500]
            raise UserError(
                f"Could not read the data set {self.path} ({reason}). Check its name, `data.source.subset` and your "
                "login, or fetch it with `hf download --repo-type dataset` and give that folder as `data.root`."
            ) from error


def _open(url: str) -> IO[bytes]:
    from fsspec.core import url_to_fs

    file_system, path = url_to_fs(url)
    return file_system.open(path, "rb", block_size=_BLOCK_SIZE)


def _streamed_sheet(stream: Any, shard: int, name: str) -> Sheet:
    features = stream.features

    def read(columns: list[str]) -> Records:
        rows = stream.shard(stream.num_shards, shard).decode(False).select_columns(columns)
        classes = {column: features[column].names for column in columns if hasattr(features[column], "names")}
        for number, row in enumerate(rows, 1):
            yield number, row | {column: class_name(row[column], names) for column, names in classes.items()}

    images = [column for column, kind in features.items() if re.search("Image|binary", repr(kind))]
    return Sheet(name, list(features), read, images)
