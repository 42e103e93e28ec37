"""Any Hugging Face data set, streamed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from lightning_vqa.errors import NoImages, UserError
from lightning_vqa.files import stamp
from lightning_vqa.sources.hub_repo import HubRepo
from lightning_vqa.sources.image_search import SearchedImages
from lightning_vqa.sources.local import LocalFiles
from lightning_vqa.sources.tabular import Metric, Tabular
from lightning_vqa.tables.columns import Columns
from lightning_vqa.tables.labels import Reading
from lightning_vqa.tables.shapes import one_question_a_row
from lightning_vqa.tables.sheets import Sheet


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
        metric: exact ignores only case and spacing. vqa, the default with ten answers a question, is VQA accuracy.
    """

    repo: str = ""
    subset: str | None = None
    revision: str | None = None
    data_files: dict[str, str] | None = None
    columns: Columns = field(default_factory=Columns)
    answer_is: Reading | None = None
    metric: Metric | None = None

    title = "Hub data set"
    safe_options = ("subset", "revision", "columns", "answer_is", "metric")
    publisher_files: ClassVar[str | None] = None  # The names of a data set's own files, which the root may hold.

    @property
    def results_format(self) -> str | None:  # type: ignore[override]
        """Data that is scored as VQA is gets its results file."""
        return "vqa" if self.metric == "vqa" else None

    def sheets(self, root: Path | None, only: str | None = None) -> tuple[Iterable[Sheet], list[str]]:
        """Each shard, opened when its turn comes, and the splits that are not used."""
        if files := self._publishers(root):
            return files.sheets(self.columns)
        repo, question = self._repo(root), self.columns.question or "question"
        return (one_question_a_row(sheet, question) for sheet in repo.sheets(only)), repo.unused_splits()

    def version(self, root: Path | None, choices: bool) -> object:
        """The content of the data files, which a commit to the card or to another subset leaves as it was."""
        if files := self._publishers(root):
            return files.version()
        if root:
            return [stamp(path) for path in sorted(root.rglob("*")) if path.is_file()]
        return self._remote.version()

    def image_files(self, root: Path | None) -> SearchedImages:
        """The reader of images that a local copy names by path."""
        if root is None:
            raise NoImages(f"{self.repo} names its images by path. Download it with them, and give it as `data.root`.")
        files = self._publishers(root)
        return files.images() if files else SearchedImages(root, under=root)

    def public_options(self) -> dict[str, Any]:
        """The repo and its files are named too, unless they are given by a local path or a URL."""
        options = super().public_options()
        if options and is_hub_id(self.repo):
            options["repo"] = self.repo
            if all(re.fullmatch(r"\w[\w*/.-]*", pattern) for pattern in (self.data_files or {}).values()):
                options["data_files"] = self.data_files
        return options

    def _publishers(self, root: Path | None) -> LocalFiles | None:
        files = LocalFiles(root, self.publisher_files) if root and self.publisher_files else None
        return files if files and files.tables() else None

    def _repo(self, root: Path | None) -> HubRepo:
        return HubRepo(str(root), self.subset, None, self.data_files) if root else self._remote

    @cached_property
    def _remote(self) -> HubRepo:
        """Kept, so that one run sees one commit."""
        if not self.repo:
            raise UserError("Name the data set with `data.source.repo=OWNER/NAME`.")
        return HubRepo(self.repo, self.subset, self.revision, self.data_files)


def is_hub_id(name: str) -> bool:
    """Whether a name has the form OWNER/NAME, and is not a file or folder on this machine."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not Path(name).exists()
