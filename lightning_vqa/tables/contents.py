"""A whole table's questions, with what only all of its rows can settle: ids, splits, groups and right choices."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from sys import intern

from tqdm.auto import tqdm

from lightning_vqa.errors import UserError
from lightning_vqa.tables.columns import Columns, Layout
from lightning_vqa.tables.entries import Entry, read_entry
from lightning_vqa.tables.groups import choose_group
from lightning_vqa.tables.labels import Reading, infer_reading, read_label
from lightning_vqa.tables.names import a_few, counted, name_key, split_named
from lightning_vqa.tables.sheets import Sheet, as_text

_MOST_TYPES = 50
_TAG_FIELDS = ("id", "image_id", "split", "type", "group")


class SheetContents:
    """One sheet's questions. With `whole`, each keeps every cell of its row.

    Attributes:
        entries: The questions.
        tags: The cells of each column that labels them, as an id or a patient does.
        fields: The column that each field was read from.
        notes: What the user should know of how it was read.
    """

    def __init__(self, layout: Layout, extra_columns: Sequence[str] = (), whole: bool = False) -> None:
        self.layout, self.fields, sheet = layout, dict(layout.fields), layout.sheet
        tagged = [layout.fields[field] for field in _TAG_FIELDS if field in layout.fields]
        tagged += [*layout.by, *(name for names in layout.guesses.values() for name in names)]
        tagged += [name for name in extra_columns if name in sheet.columns]
        self.tags: dict[str, list[str]] = {name: [] for name in tagged}
        self.entries: list[Entry] = []
        self.notes = list(sheet.notes)
        needed = list(dict.fromkeys([*layout.fields.values(), *layout.choices, *layout.images, *tagged]))
        rows = sheet.read(sheet.columns) if whole else sheet.skim(needed)
        for number, record in tqdm(rows, f"Reading {sheet.name}", unit=" rows", delay=2, leave=False):
            self.entries.append(read_entry(layout, number, record))
            for name, cells in self.tags.items():
                cells.append(as_text(record.get(name)))
            if whole:
                self.entries[-1].cells = record

    def settle_splits(self) -> None:
        """Give each question the split of its file, or else the one that its row names."""
        sheet, values = self.layout.sheet, self.layout.columns.split_values or {}

        def split_of(cell: str) -> str | None:
            return split_named(values.get(cell, cell))

        cells = self._settle("split", lambda cells: all(map(split_of, set(cells))))
        if cells is None or (sheet.split and not self.layout.columns.split):
            column = self.fields.pop("split", None)
            if set(map(split_of, set(cells or ()))) - {sheet.split, None}:
                self.notes.append(
                    f"All of {sheet.name} is taken as {sheet.split}, though its column {column!r} says otherwise. To "
                    f"follow the column, set `data.source.columns.split={column}`."
                )
            cells, values = [sheet.split or ""] * len(self.entries), {}
        elif unknown := next((row for row in zip(self.entries, cells, strict=True) if not split_of(row[1])), None):
            raise unknown[0].error(
                f"the split is {unknown[1]!r}, not train, val or test. Say which it is with "
                "`data.source.columns.split_values`, or set `data.source.columns.split=none`"
            )
        splits = {cell: split_of(cell) for cell in set(cells)}
        for entry, cell in zip(self.entries, cells, strict=True):
            entry.split = splits[cell]

    def settle_ids(self) -> None:
        """Give each question its own id, or its row's with its place in that row, or else the file and row."""
        sheet, parts = self.layout.sheet, [""] * len(self.entries)
        cells = self._settle("id", _are_unique)
        if sheet.unfolded:
            parts = list(_places_in_rows(self.entries))
            cells = cells or self._settle("id", lambda cells: _are_unique(list(map(str.__add__, cells, parts))))
            if cells and not _are_unique(cells):
                cells = [cell and cell + part for cell, part in zip(cells, parts, strict=True)]
        for entry, cell, part in zip(self.entries, cells or [""] * len(parts), parts, strict=True):
            entry.id = cell or f"{sheet.name}:{entry.number}{part}"

    def settle_categories(self) -> None:
        """Give each question its type, and the values to break scores down by."""
        for entry, cell in zip(self.entries, self._settle("type", _are_categories) or [], strict=False):
            entry.type = intern(cell) or None
        for entry, *cells in zip(self.entries, *map(self.tags.__getitem__, self.layout.by), strict=True):
            entry.by = dict(zip(self.layout.by, cells, strict=True)) if cells else None

    def name_embedded_images(self, photos: dict[str | bytes, str]) -> None:
        """Name each image in a cell by its row, or by the first row in `photos` that is known to hold the same."""
        image_ids = self.tags.get(self.fields.get("image_id", ""), [""] * len(self.entries))
        pointing = [entry for entry in self.entries if isinstance(entry.image, str)]
        by_id = {}
        for entry, image_id in zip(self.entries, image_ids, strict=True):
            if entry.image is not None and not isinstance(entry.image, str):
                name = f"{self.layout.sheet.name}#{entry.number}"
                key = image_id or (isinstance(entry.image, bytes) and entry.image)
                entry.image = by_id[entry.id] = photos.setdefault(key, name) if key else name
        for entry in pointing:  # VLMEvalKit writes an image once, and that row's id in the others.
            if (name := by_id.get(entry.image.removesuffix(".0"), "")) == "":
                raise entry.error(f"the image {a_few([entry.image])!r} is neither an image nor a row that has one")
            entry.image = name

    def tag_named(self, column: str) -> str:
        """How this sheet spells the name of a column that labels questions, if it has that column."""
        return next((name for name in self.tags if name_key(name) == name_key(column)), "")

    def unused_columns(self, extra_columns: Sequence[str] = ()) -> list[str]:
        """The columns that play no part."""
        used = {*self.fields.values(), *self.layout.choices, *self.layout.images, *self.layout.by, *extra_columns}
        return [name for name in self.layout.sheet.columns if name not in used]

    def _settle(self, field: str, fits: Callable[[list[str]], bool]) -> list[str] | None:
        """The cells of a field's certain column, or of the first guess that they bear out."""
        for name in self.layout.guesses[field]:
            if field not in self.fields and fits(self.tags[name]):
                self.fields[field] = name
        return self.tags[self.fields[field]] if field in self.fields else None


class Contents:
    """The questions of all of a table's sheets, with notes on how they were read."""

    def __init__(
        self, sheets: Iterable[Sheet], columns: Columns, extra_columns: Sequence[str] = (), whole: bool = False
    ) -> None:
        self.parts = [SheetContents(Layout(sheet, columns), extra_columns, whole) for sheet in sheets]
        self.entries = [entry for part in self.parts for entry in part.entries]
        if not self.entries:
            raise UserError(f"There are no questions in {a_few(part.layout.sheet.name for part in self.parts)}.")
        photos: dict[str | bytes, str] = {}
        for part in self.parts:
            part.settle_splits()
            part.settle_ids()
            part.settle_categories()
            if part.layout.embeds_images:
                part.name_embedded_images(photos)
        self.notes = [note for part in self.parts for note in part.notes]
        self._check_ids()
        self._settle_groups()
        self._group_copies()

    def cells(self, column: str) -> list[str]:
        """Each question's cell in a column that labels it, however each sheet spells its name."""
        cells = []
        for part in self.parts:
            cells += part.tags.get(part.tag_named(column), [""] * len(part.entries))
        return cells

    def settle_right_choices(self, reading: Reading | None) -> None:
        """Find the option that each answer names, and make its text the answer."""
        asked = [entry for entry in self.entries if entry.options and entry.answer]
        pairs = ((entry.answer, list(entry.options)) for entry in asked)
        reading = reading or infer_reading(pairs, self.parts[0].layout.sheet.name)
        if asked and all(len(entry.choices) < 2 for entry in asked):
            raise asked[0].error('there must be two or more choices, as in ["red", "blue"] or red|blue')
        for entry in asked:
            entry.position = read_label(entry.answer, list(entry.options), reading)
            if entry.position is None:
                among = a_few(map(repr, entry.choices))
                raise entry.error(f"the answer {entry.answer!r}, read as {reading}, is not among the choices {among}")
            entry.answer = entry.options[entry.position]

    def _check_ids(self) -> None:
        seen: dict[str | None, dict[str, Entry]] = defaultdict(dict)
        for entry in self.entries:
            if (earlier := seen[entry.split].setdefault(entry.id, entry)) is not entry:
                raise entry.error(
                    f"the id {entry.id!r} was already used at {earlier.place}. If the column is not the question's "
                    "id, set `data.source.columns.id=none`"
                )

    def _settle_groups(self) -> None:
        given = self.parts[0].fields.get("group")
        guesses = {name_key(name): name for part in self.parts for name in part.layout.guesses["group"]}
        column, notes = (given, []) if given else choose_group({name: self.cells(name) for name in guesses.values()})
        self.notes += notes
        if column is None:
            return
        for part in self.parts:
            if name := part.tag_named(column):
                part.fields["group"] = name
        for entry, cell in zip(self.entries, self.cells(column), strict=True):
            if given and not cell:
                raise entry.error("the group is empty")
            entry.group = cell.removesuffix(".0") or None  # One gap makes pandas save a file's ids as floats.

    def _group_copies(self) -> None:
        """Benchmarks repeat a question with its choices rotated. No model may train on one and test on another."""
        copies = defaultdict(list)
        for entry in self.entries:
            if entry.options and entry.group is None:
                copies[entry.image, entry.question, frozenset(entry.options)].append(entry)
        rotated = [same for same in copies.values() if any(entry.options != same[0].options for entry in same[1:])]
        for same in rotated:
            for entry in same:
                entry.group = f"copies of {same[0].id}"
        if rotated:
            self.notes.append(
                f"The table repeats {counted(len(rotated), 'question')} with the choices in another order. "
                "The copies of each stay in one split."
            )


def _are_unique(cells: list[str]) -> bool:
    return len(set(cells) - {""}) == len(cells)


def _are_categories(cells: list[str]) -> bool:
    return 0 < len(set(cells) - {""}) <= _MOST_TYPES


def _places_in_rows(entries: list[Entry]) -> Iterator[str]:
    seen: Counter[int] = Counter()
    for entry in entries:
        yield f".{seen[entry.number]}"
        seen[entry.number] += 1
