"""Visual7W's training split, as the prompts of The Cauldron."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lightning_vqa.sources.base import Row
from lightning_vqa.sources.hub import Hub
from lightning_vqa.tables.columns import Columns, Layout
from lightning_vqa.tables.labels import Reading, read_label

_QUESTION = re.compile(r"Question:\s*(.+?)\s*Choices:", re.DOTALL)
_CHOICE = re.compile(r"^[A-Z]\.\s*(\S.*?)\s*$", re.MULTILINE)
_TYPES = ("what", "where", "when", "who", "why", "how")


@dataclass
class Cauldron(Hub):
    """The `visual7w` subset of The Cauldron (Laurençon et al. 2024): one row a photo, training split only."""

    repo: str = "HuggingFaceM4/the_cauldron"
    subset: str | None = "visual7w"
    columns: Columns = field(default_factory=lambda: Columns(question="texts", image="images"))

    title = "Visual7W in The Cauldron"

    def rows(self, root: Path | None, choices: bool) -> Iterator[Row]:
        self._rejected = 0
        yield from super().rows(root, choices)
        if self._rejected:
            logging.getLogger(__name__).warning(f"Left out {self._rejected:,} prompts that are not multiple-choice.")

    def parse(self, layout: Layout, record: dict[str, Any], reading: Reading, choices: bool) -> Iterator[Row]:
        for number, turn in enumerate(record[layout.fields["question"]]):
            question = _QUESTION.search(turn["user"])
            options = _CHOICE.findall(turn["user"], question.end()) if question else []
            label = read_label(turn["assistant"].rpartition(":")[2].strip(), options, "letter")
            if question is None or label is None or len(options) < 2:
                self._rejected += 1
                continue
            yield {
                "part": f".{number}",
                "question": question[1],
                "choices": options,
                "label": label,
                "answers": [options[label]],
                "type": next((kind for kind in _TYPES if question[1].lower().startswith(kind)), "other"),
            }
