"""Any Hugging Face data set, streamed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Literal

from lightning_vqa.errors import NoImages, UserError
from lightning_vqa.files import stamp
from lightning_vqa.sources.images import FolderImages
from lightning_vqa.sources.tabular import SPLIT_NAMES, Tabular
from lightning_vqa.tables.columns import Columns
from lightning_vqa.tables.labels import Reading
from lightning_vqa.tables.sheets import Records, Sheet, column_key


@dataclass
class Hub(Tabular):
    """A data set streamed from the Hub, or from a local copy of its repo given as the root.

    Args:
        repo: The data set's id.
        subset: Its configuration, if it has several.
        revision: A commit, tag or branch.
        data_files: Patterns of files by split, where the repo does not declare them.
        columns: Where each field is.
        answer_is: How the answer names the right choice. Needed only where the rows allow several readings.
        metric: exact ignores only case and spacing; vqa is the official ten-answer accuracy.
    """

    repo: str = ""
    subset: str | None = None
    revision: str | None = None
    data_files: dict[str, str] | None = None
    columns: Columns = field(default_factory=Columns)
    answer_is: Reading | None = None
    metric: Literal["exact", "vqa"] = "exact"

    title = "Hub data set"
    safe_options = ("subset", "revision", "columns", "answer_is", "metric")

    @property
    def results_format(self) -> str | None:  # type: ignore[override]
        return "vqa" if self.metric == "vqa" else None

    def sheets(self, root: Path | None) -> list[tuple[str | None, Sheet]]:
        import datasets

        with self._explained():
            load = partial(
                datasets.load_dataset_builder,
                str(root or self.repo),
                self.subset,
                data_files=self.data_files,
                revision=None if root else self._commit,
            )
            streams = load().as_streaming_dataset()
            known = {name: SPLIT_NAMES[column_key(name)] for name in streams if column_key(name) in SPLIT_NAMES}
            if not known and len(streams) > 1:
                raise UserError(f"None of the splits {list(streams)} is train, val or test. Set data_files.")
            sheets = []
            for name in known or streams:
                features = streams[name].features or streams[name]._resolve_features().features
                images = [column for column, kind in features.items() if re.search("Image|binary", repr(kind))]
                stream = cache(partial(_stream_of_columns, load, features, name))  # Its shards share one.
                for shard in range(streams[name].num_shards):
                    read = partial(self._read, stream, features, shard)
                    # `datasets` calls any lone split "train", which says nothing of how to split it.
                    split = known.get(name) if len(streams) > 1 else None
                    sheets.append((split, Sheet(f"{name}/{shard}", list(features), read, images)))
            return sheets

    def version(self, root: Path | None, choices: bool) -> object:
        if root:
            return self.subset, self.data_files, [stamp(path) for path in sorted(root.rglob("*")) if path.is_file()]
        return self.subset, self.data_files, self.repo, self._commit

    def image_files(self, root: Path | None) -> FolderImages:
        if root is None:
            raise NoImages(f"{self.repo} names its images by path. Download it with them and pass --data.root.")
        return FolderImages(root)

    def scoring(self, choices: bool) -> str:
        return "exact" if choices else self.metric

    def public_options(self) -> dict[str, Any]:
        """The repo and its files are named too, unless they are given by a local path or a URL."""
        options = super().public_options()
        if options and is_hub_id(self.repo):
            options["repo"] = self.repo
            if all(re.fullmatch(r"\w[\w*/.-]*", pattern) for pattern in (self.data_files or {}).values()):
                options["data_files"] = self.data_files
        return options

    @cached_property
    def _commit(self) -> str:
        from huggingface_hub import dataset_info

        if not self.repo:
            raise UserError("Name the data set with --data.source.repo OWNER/NAME.")
        if self.revision and re.fullmatch("[0-9a-f]{40}", self.revision):
            return self.revision
        with self._explained():
            return str(dataset_info(self.repo, revision=self.revision).sha)

    def _read(self, stream_of: Any, features: Any, shard: int, columns: list[str]) -> Records:
        with self._explained():
            stream = stream_of(*columns)
            rows = stream.shard(stream.num_shards, shard).decode(False).select_columns(columns)
            names = {name: features[name].names for name in columns if hasattr(features[name], "names")}
            for number, row in enumerate(rows, 1):
                for name, classes in names.items():  # A class label is stored as its index, or -1 if withheld.
                    row[name] = classes[row[name]] if row[name] not in (None, -1) else None
                yield number, row

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except Exception as error:  # The network, the Hub and each file format raise unrelated classes.
            reason = " ".join(f"{type(error).__name__}: {error}".split())
            raise UserError(
                f"Could not read the data set {self.repo} ({reason}). Check its name and your login, or fetch it "
                "with `hf download --repo-type dataset` and pass that folder as --data.root."
            ) from error


def is_hub_id(name: str) -> bool:
    """Whether a name has the form OWNER/NAME, and is not a file or folder on this machine."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not Path(name).exists()


def _stream_of_columns(load: Any, features: Any, split: str, *columns: str) -> Any:
    builder = load()
    if hasattr(builder.config, "columns") and builder.name == "parquet":
        # Parquet fetches only the columns asked for, so a pass over the text skips the images.
        builder = load(columns=list(columns), features=type(features)({c: features[c] for c in columns}))
    return builder.as_streaming_dataset(split)
