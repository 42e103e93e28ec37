"""What an audit returns, and the files that it leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lightning_vqa.analysis.audit.evidence import Evidence
from lightning_vqa.analysis.audit.replies import Replies
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.files import write_json
from lightning_vqa.tables.writing import write_table

Record = dict[str, Any]
_IN_SUMMARY = 100


@dataclass(frozen=True, eq=False)
class Audit:
    """An audit's results, which are also in its folder.

    Attributes:
        folder: Where the files are, `report.html` among them.
        findings: The results in sentences, the verdict first.
        shortcuts: The probes that beat the baseline.
        figures: Each probe's accuracy and interval, overall and on the shortcut-free questions.
        questions: A record for each audited question, with its `shortcut_score` and whether it is `shortcut_free`.
        leaderboard: The given `models`, best first, and the paired tests of their `pairs`.
        suspects: The labels that are likeliest to be wrong, first.
        disagreements: Pairs of near-duplicate questions on one photo whose answers conflict.
        clean: The table of the shortcut-free questions, if there are any.
        repaired: With `repair`, the audit of the benchmark with new decoys.
    """

    folder: Path
    findings: list[str]
    shortcuts: list[str]
    figures: dict[str, Record] = field(repr=False)
    questions: list[Record] = field(repr=False)
    leaderboard: dict[str, list[Record]] = field(repr=False)
    suspects: list[Record] = field(repr=False)
    disagreements: list[Record] = field(repr=False)
    clean: Path | None
    repaired: "Audit | None" = None

    def write(self, summary: Record) -> None:
        """Write the results into the folder."""
        folder, clean = self.folder, self.clean and self.clean.relative_to(self.folder).as_posix()
        firsts = {"suspects": self.suspects[:_IN_SUMMARY], "disagreements": self.disagreements[:_IN_SUMMARY]}
        write_json(folder / "summary.json", summary | {"shortcuts": self.shortcuts, "clean": clean} | firsts)
        write_json(folder / "findings.json", self.findings)
        write_table(folder / "predictions" / "test.jsonl", self.questions)
        write_table(folder / "shortcuts.csv", map(self._shortcuts_row, self.questions))
        for name, rows in (("suspect_labels", self.suspects), ("disagreements", self.disagreements)):
            if rows:
                write_table(folder / f"{name}.csv", rows)
        if self.leaderboard:
            write_json(folder / "leaderboard.json", self.leaderboard)
            models = ({key: row[key] for key in row if key != "by_type"} for row in self.leaderboard["models"])
            write_table(folder / "leaderboard.csv", models)
        write_json(folder / "audit.json", self.figures)

    def _shortcuts_row(self, question: Record) -> Record:
        own = {key: question[key] for key in ("id", "question", "shortcut_free", "shortcut_score")}
        return own | {name: name in question["shortcuts"] for name in self.shortcuts}


def question_records(
    corpus: Corpus, rows: np.ndarray, evidence: Evidence, shown: str, models: Mapping[str, Replies]
) -> list[Record]:
    """Each audited question, with the guess of the probe `shown` and the answers of the given models."""
    guesses, solved = evidence.guesses[shown][0], {name: evidence.scores(name) > 0.5 for name in evidence.shortcuts}
    columns: dict[str, Sequence] = {
        **{name: corpus.table.column(name, rows) for name in ("id", "image", "question", "choices", "answers")},
        "type": corpus.table.types(rows),
        "group": [f"{group:014x}" for group in evidence.groups.tolist()],
        "prediction": guesses["answer"].tolist(),
        "confidence": guesses["confidence"].tolist(),
        "score": guesses["score"].tolist(),
        "shortcuts": [[name for name in solved if solved[name][place]] for place in range(len(rows))],
        "shortcut_score": evidence.subset.scores.round(4).tolist(),
        "shortcut_free": evidence.subset.kept.tolist(),
    }
    if models:
        columns["models"] = [
            {name: {"answer": own.answers[place], "score": own.scores[place].item()} for name, own in models.items()}
            for place in range(len(rows))
        ]
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
