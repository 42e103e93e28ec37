"""Visual7W's training split, as the prompts of The Cauldron."""

from dataclasses import dataclass, field

from lightning_vqa.sources.hub import Hub
from lightning_vqa.tables.columns import Columns
from lightning_vqa.tables.contents import Contents
from lightning_vqa.tables.names import counted

_TYPES = ("what", "where", "when", "who", "why", "how")


@dataclass
class Cauldron(Hub):
    """The `visual7w` subset of The Cauldron (Laurençon et al. 2024): one row a photo, training split only."""

    repo: str = "HuggingFaceM4/the_cauldron"
    subset: str | None = "visual7w"
    columns: Columns = field(default_factory=lambda: Columns(question="texts", image="images"))

    title = "Visual7W in The Cauldron"

    def adjust(self, contents: Contents, choices: bool) -> None:
        """Keep the multiple-choice prompts, typed by their first word as Visual7W's are."""
        kept = [entry for entry in contents.entries if entry.options]
        if count := len(contents.entries) - len(kept):
            contents.notes.append(f"Left out {counted(count, 'prompt')} with no choices.")
        for entry in kept:
            entry.type = next((kind for kind in _TYPES if entry.question.lower().startswith(kind)), "other")
        contents.entries = kept or contents.entries
