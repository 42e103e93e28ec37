"""Tables whose rows are not yet one question each. Each adapter returns any other sheet as it is."""

from lightning_vqa.tables.image_cells import with_base64_columns
from lightning_vqa.tables.shapes.conversations import unfold_conversations
from lightning_vqa.tables.shapes.label_studio import unfold_label_studio
from lightning_vqa.tables.shapes.nested import lift_nested_fields, unfold_parallel_lists, unfold_question_lists
from lightning_vqa.tables.sheets import Sheet


def one_question_a_row(sheet: Sheet, question_column: str = "question") -> Sheet:
    """The sheet with a row for each question, and a column for each field."""
    for unfold in (unfold_label_studio, unfold_conversations, unfold_question_lists, unfold_parallel_lists):
        sheet = unfold(sheet, question_column)
    return with_base64_columns(lift_nested_fields(sheet))
