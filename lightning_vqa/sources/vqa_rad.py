"""VQA-RAD, from the Hub or from its publisher's files."""

from dataclasses import dataclass

from lightning_vqa.sources.hub import Hub
from lightning_vqa.tables.contents import Contents

_PHRASING = "phrase_type"


@dataclass
class VQARAD(Hub):
    """VQA-RAD (Lau et al. 2018): open-ended questions on radiology images, whose train and test splits share images.

    The root may also hold the publisher's `VQA_RAD Dataset Public.json` and its folder of images.
    """

    repo: str = "flaviagiammarino/vqa-rad"

    title = "VQA-RAD"
    extra_columns = (_PHRASING,)
    publisher_files = "VQA_RAD*Public.json"

    def adjust(self, contents: Contents, choices: bool) -> None:
        """The publisher marks the test questions as `test_freeform` and `test_para`."""
        for entry, phrasing in zip(contents.entries, contents.cells(_PHRASING), strict=True):
            if phrasing:
                entry.split = "test" if phrasing.startswith("test") else "train"
