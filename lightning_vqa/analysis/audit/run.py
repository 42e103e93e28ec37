"""An audit, from a config to a folder with its findings."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from lightning_vqa.analysis.audit.cleaning import write_clean
from lightning_vqa.analysis.audit.evidence import Evidence
from lightning_vqa.analysis.audit.findings import explain
from lightning_vqa.analysis.audit.labels import disagreements, suspects
from lightning_vqa.analysis.audit.names import FULL_PROBES, MODEL, PLAIN_NAMES
from lightning_vqa.analysis.audit.probes import Probes
from lightning_vqa.analysis.audit.repair import repair
from lightning_vqa.analysis.audit.replies import Replies, ReplyFile, name_files
from lightning_vqa.analysis.audit.result import Audit, Record, question_records
from lightning_vqa.analysis.audit.rounds import audit_rounds, fold_rounds
from lightning_vqa.analysis.audit.scoring import Scoring
from lightning_vqa.analysis.report import write_report
from lightning_vqa.data.module import VQAData
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import NoImages, UserError
from lightning_vqa.files import write_json
from lightning_vqa.sources import Table
from lightning_vqa.tables.names import counted
from lightning_vqa.training.config import Config, Settings
from lightning_vqa.training.folders import RunFolder, check_unused
from lightning_vqa.training.process import contained


@contained()
def run_audit(config: Config) -> Audit:
    """Audit the data and, if asked, repair it and audit that too."""
    settings = config.parse()
    check_unused(settings["out"])
    if min(settings["epochs"], settings["repeats"]) < 1:
        raise UserError("`epochs` and `repeats` must be at least 1.")
    data = settings.make_data()
    if not settings["repair"]:
        return _audit(settings, data)
    if not data.corpus.choices:
        raise UserError("`repair` replaces wrong choices, and these questions are open-ended. Leave it out.")
    meaning_encoder = EncoderSpec.parse(settings["meaning_encoder"]).pinned()
    first = _audit(settings, data)
    repaired = repair(data.corpus, first.folder / "repaired", meaning_encoder)
    settings = _for_repaired(settings, data, repaired.table, first.folder / "repaired-audit")
    return replace(first, repaired=_audit(settings, settings.make_data(), repaired.describe()))


def _audit(settings: Settings, data: VQAData, *first_notes: str) -> Audit:
    """The folder is made only after the long work, so that a mistake leaves nothing behind."""
    corpus, seed = data.corpus, settings["seed_everything"]
    rounds = audit_rounds(corpus, settings["repeats"], seed)
    files = name_files(_paths(settings["predictions"]))
    models = {name: ReplyFile.open(path).score(corpus, rounds.rows) for name, path in files.items()}
    probes = Probes(data, rounds, settings["epochs"], seed, settings["language_model"])
    names, notes = _runnable(probes)
    evidence = Evidence.gather(probes, names)
    doubted, conflicts = _check_labels(probes, evidence, names[-1]) if settings["check_labels"] else ([], [])
    notes = [*first_notes, *data.source.notes(data.root, corpus.choices), *rounds.notes, *notes]
    if conflicts:
        notes.append(f"On one photo, {counted(len(conflicts), 'pair')} of near-duplicate questions disagree.")

    folder, free = RunFolder.create(settings["out"], "audit").path, evidence.subset.kept
    scoring = Scoring(evidence.groups, np.array(corpus.table.types(rounds.rows)), free)
    figures, leaderboard = _figures(evidence, scoring, models), scoring.leaderboard(models) if models else {}
    result = Audit(
        folder=folder,
        findings=explain(evidence, figures, leaderboard) + notes,
        shortcuts=evidence.shortcuts,
        figures=figures,
        questions=question_records(corpus, rounds.rows, evidence, names[-1], models),
        leaderboard=leaderboard,
        suspects=doubted,
        disagreements=conflicts,
        clean=write_clean(corpus, rounds.rows[free], folder / "clean") if free.any() else None,
    )
    config = settings.changed(predictions=[str(path.absolute()) for path in files.values()] or None).dump()
    RunFolder(folder).config.write_text(config, encoding="utf-8")
    write_json(folder / "history.json", probes.histories)
    result.write(_summary(evidence, names[-1], corpus.choices) | {"notes": notes})
    write_report(folder, data.source)
    return result


def _paths(names: list[str] | str | None) -> list[Path]:
    return [Path(name).expanduser() for name in ([names] if isinstance(names, str) else names or [])]


def _runnable(probes: Probes) -> tuple[list[str], list[str]]:
    """The probes that can run, and a note if some cannot."""
    try:
        probes.encode_images()
    except NoImages as reason:
        return probes.names(with_images=False), [f"Only the blind probes ran, for lack of images. {reason}"]
    return probes.names(with_images=True), []


def _check_labels(probes: Probes, evidence: Evidence, best: str) -> tuple[list[Record], list[Record]]:
    """The suspect labels and the disagreements, among the questions of every split."""
    corpus, rounds, guesses = probes.data.corpus, probes.rounds, evidence.guesses[best]
    if not rounds.are_folds:
        rounds = fold_rounds(corpus, 1, probes.seed)
        guesses = replace(probes, rounds=rounds, histories={}).run(best, 0)[None]
    return suspects(corpus, rounds.rows, guesses), list(disagreements(corpus, rounds.rows))


def _figures(evidence: Evidence, scoring: Scoring, models: dict[str, Replies]) -> dict[str, Record]:
    """Each probe's figures, and the first model's."""
    figures = {name: scoring.figures(evidence.scores(name)) for name in evidence.guesses}
    for name in evidence.tested:
        figures[name] |= {"p_value": evidence.p_value(name), "shortcut": name in evidence.shortcuts}
    if models:
        figures[MODEL] = scoring.of_model(next(iter(models.values())))
    return {name: {"name": PLAIN_NAMES[name]} | own for name, own in figures.items()}


def _summary(evidence: Evidence, shown: str, choices: bool) -> Record:
    return {
        "task": "choices" if choices else "open",
        "baseline": evidence.baseline,
        "full": shown if shown in FULL_PROBES else None,
        "shown": shown,
        "questions": len(evidence.groups),
        "groups": len(np.unique(evidence.groups)),
        "shortcut_free_questions": int(evidence.subset.kept.sum()),
        "detectable": evidence.detectable,
    }


def _for_repaired(settings: Settings, data: VQAData, table: Path, out: Path) -> Settings:
    """The same probes and encoders for the repaired table. Replies to the old choices say nothing of the new."""
    options = {
        "data.source": Table(answer_is="text"),
        "data.root": table,
        "data.image_encoder": data.image_encoder or data.source.image_encoder,
        "data.text_encoder": data.text_encoders or data.source.text_encoder,
        "out": out,
    }
    kept = ("data.image_scaling", "data.batch_size", "data.skip_bad_images", "language_model", "epochs", "repeats")
    options |= {name: settings[name] for name in (*kept, "seed_everything")} | {"check_labels": False}
    return Config.of(settings.parser, None, (), options).parse()
