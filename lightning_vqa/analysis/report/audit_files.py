"""What an audit's folder holds, whichever release wrote it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from lightning_vqa.analysis.audit.names import MODEL, PLAIN_NAMES
from lightning_vqa.analysis.report.records import Records
from lightning_vqa.files import read_json
from lightning_vqa.training.folders import RunFolder

Figures = dict[str, Any]

# How the first release's findings spoke of each probe.
_FIRST_WORDINGS = {
    "frequency": "Picking the choice that was most often right in training",
    "longest": "Picking the longest choice",
    "position": "Picking the most common position",
    "A": "A model that sees only the choices, with no question and no image,",
    "A+Q": "A model that never sees the image",
    "A+I": "A model that never sees the question",
    "A+Q+I": "A model that sees everything",
    MODEL: "The given model",
}


@dataclass(frozen=True, eq=False)
class AuditFiles:
    """An audit's results.

    Attributes:
        probes: Each probe's figures by its key, with the baseline first.
        shown: The key of the probe whose predictions are in the records.
        models: The figures of the models that the user gave, best first.
        pairs: The paired tests between those models.
    """

    findings: list[str]
    probes: dict[str, Figures]
    histories: dict[str, list[dict[str, float]]]
    records: Records
    shown: str
    models: list[Figures] = field(default_factory=list)
    pairs: list[Figures] = field(default_factory=list)
    suspects: list[dict[str, Any]] = field(default_factory=list)
    disagreements: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def read(cls, folder: RunFolder) -> "AuditFiles":
        """Read a finished audit."""
        findings, probes, histories = (
            read_json(folder.path / f"{name}.json") for name in ("findings", "audit", "history")
        )
        records, model = Records.read(folder.predictions("test")), probes.pop(MODEL, None)
        if not (folder.path / "summary.json").exists():
            records = Records(records.columns | {"shortcut_free": [not keys for keys in records["shortcuts"]]})
            models = [model | {"name": PLAIN_NAMES[MODEL]}] if model else []
            return cls(list(map(_in_plain_names, findings)), probes, histories, records, list(probes)[-1], models)
        summary = read_json(folder.path / "summary.json")
        leaderboard = read_json(folder.path / "leaderboard.json") if model else {}
        parts = leaderboard | {name: summary[name] for name in ("shown", "suspects", "disagreements")}
        return cls(findings, probes, histories, records, **parts)

    @cached_property
    def ids(self) -> set[str]:
        """Those of the audited questions."""
        return set(self.records["id"])


def _in_plain_names(finding: str) -> str:
    for key, wording in _FIRST_WORDINGS.items():
        finding = finding.replace(f"{wording} scores", f'"{PLAIN_NAMES[key]}" scores')
    return finding
