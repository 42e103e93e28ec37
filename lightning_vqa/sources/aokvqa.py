"""A-OKVQA, from the Hub."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from lightning_vqa.sources.base import Row
from lightning_vqa.sources.hub import Hub
from lightning_vqa.tables.columns import Columns, Layout
from lightning_vqa.tables.labels import Reading

_DIFFICULT = "difficult_direct_answer"


@dataclass
class AOKVQA(Hub):
    """A-OKVQA (Schwenk et al. 2022): four choices and ten direct answers a question, and no test labels."""

    repo: str = "HuggingFaceM4/A-OKVQA"
    columns: Columns = field(default_factory=lambda: Columns(answer="correct_choice_idx", answers="direct_answers"))
    answer_is: Reading | None = "index"

    title = "A-OKVQA"
    results_format = "aokvqa"
    extra_columns = (_DIFFICULT,)

    def parse(self, layout: Layout, record: dict[str, Any], reading: Reading, choices: bool) -> Iterator[Row]:
        # The official direct-answer score leaves out the questions marked difficult.
        if choices or not (record[_DIFFICULT] and layout.sheet.name.startswith("val")):
            yield from super().parse(layout, record, reading, choices)

    def scoring(self, choices: bool) -> str:
        return "exact" if choices else "aokvqa"
