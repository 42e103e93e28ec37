"""A-OKVQA, from the Hub or from its publisher's files."""

from dataclasses import dataclass, field

from lightning_vqa.sources.hub import Hub
from lightning_vqa.tables.columns import Columns
from lightning_vqa.tables.contents import Contents
from lightning_vqa.tables.labels import Reading
from lightning_vqa.tables.names import counted

_DIFFICULT = "difficult_direct_answer"


@dataclass
class AOKVQA(Hub):
    """A-OKVQA (Schwenk et al. 2022): four choices and ten direct answers a question, and no test labels.

    The root may also hold the publisher's `aokvqa_v1p0_*.json` and COCO 2017's photos, zipped or unpacked.
    """

    repo: str = "HuggingFaceM4/A-OKVQA"
    columns: Columns = field(default_factory=lambda: Columns(answer="correct_choice_idx", answers="direct_answers"))
    answer_is: Reading | None = "index"

    title = "A-OKVQA"
    results_format = "aokvqa"
    extra_columns = (_DIFFICULT,)
    publisher_files = "aokvqa_v1p0_*.json"

    def adjust(self, contents: Contents, choices: bool) -> None:
        """The official direct-answer score leaves out the questions marked difficult."""
        marked = zip(contents.entries, contents.cells(_DIFFICULT), strict=True)
        kept = [entry for entry, difficult in marked if choices or entry.split != "val" or difficult != "true"]
        if count := len(contents.entries) - len(kept):
            contents.notes.append(
                f"Left out {counted(count, 'val question')} marked difficult, as A-OKVQA's score does."
            )
        contents.entries = kept

    def scoring(self, choices: bool) -> str:
        """Direct answers have a metric of their own."""
        return "exact" if choices else "aokvqa"
