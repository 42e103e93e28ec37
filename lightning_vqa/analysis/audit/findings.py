"""An audit in plain words."""

from collections.abc import Mapping, Sequence

from lightning_vqa.analysis.audit.evidence import Evidence
from lightning_vqa.analysis.audit.names import DESCRIPTIONS, FULL_PROBES, LANGUAGE_MODEL, PLAIN_NAMES
from lightning_vqa.analysis.audit.scoring import Figures
from lightning_vqa.metrics.statistics import paired_difference
from lightning_vqa.tables.names import counted

_BLIND_TWINS = {"A+Q+I": "A+Q", "Q+I": "Q"}
_CAVEAT = (
    "These probes are small, and a large language model may know answers that they do not. "
    "To ask one, give `language_model`."
)


def explain(evidence: Evidence, figures: Mapping[str, Figures], leaderboard: Mapping[str, list[Figures]]) -> list[str]:
    """The verdict, then what the image adds, then the given models' scores."""
    findings = _shortcuts(evidence, figures) if evidence.shortcuts else _no_shortcuts(evidence, figures)
    findings += [_image_gain(evidence, name, figures[name]) for name in FULL_PROBES if name in figures]
    findings += [_model(row) for row in leaderboard.get("models", [])]
    findings += _undecided_pairs(leaderboard)
    if LANGUAGE_MODEL not in figures:
        return [*findings, _CAVEAT]
    if LANGUAGE_MODEL in evidence.shortcuts:
        return findings
    return [*findings, f"{_scores(LANGUAGE_MODEL, figures)}, which is no shortcut. A larger one may know more."]


def _accuracy(figures: Figures, prefix: str = "") -> str:
    accuracy, low, high = (figures[prefix + key] for key in ("accuracy", "low", "high"))
    return f"{accuracy:.1%} ({low:.1%} to {high:.1%})"


def _scores(name: str, figures: Mapping[str, Figures]) -> str:
    return f'"{PLAIN_NAMES[name]}" scores {_accuracy(figures[name])}'


def _shortcuts(evidence: Evidence, figures: Mapping[str, Figures]) -> list[str]:
    baseline, base_name = figures[evidence.baseline], f'"{PLAIN_NAMES[evidence.baseline]}"'
    findings = [f"This benchmark has shortcuts. {base_name} scores {baseline['accuracy']:.1%}."]
    for name in evidence.shortcuts:
        findings.append(f"{_scores(name, figures)}: {DESCRIPTIONS[name][0].lower()}{DESCRIPTIONS[name][1:]}.")
    total, free = baseline["questions"], baseline["shortcut_free_questions"]
    if not free:
        return [*findings, f"None of the {total:,} questions is shortcut-free."]
    strongest = max(evidence.shortcuts, key=lambda name: figures[name]["accuracy"])
    on_free = f'"{PLAIN_NAMES[strongest]}" scores {_accuracy(figures[strongest], "shortcut_free_")}'
    level = f"{base_name} {baseline['shortcut_free_accuracy']:.1%}"
    return [*findings, f"{free:,} of {total:,} questions are shortcut-free. On them, {on_free} and {level}."]


def _no_shortcuts(evidence: Evidence, figures: Mapping[str, Figures]) -> list[str]:
    baseline = figures[evidence.baseline]
    size = f"{counted(baseline['questions'], 'question')} in {counted(len(set(evidence.groups)), 'group')}"
    verdict = f'on {size}, no probe clearly beat "{PLAIN_NAMES[evidence.baseline]}" ({baseline["accuracy"]:.1%})'
    findings = [f"No shortcut was found: {verdict}."]
    if evidence.detectable < 1 - baseline["accuracy"]:
        points = f"{100 * evidence.detectable:.1f} points"
        findings.append(
            f"A probe with a lead of {points} would be found four times in five. A smaller one may remain, and so may "
            "a larger shortcut that is hard to learn from this many questions."
        )
    else:
        findings.append("That says little: with so few groups, even a probe that is always right could be missed.")
    if doubtful := [name for name in evidence.tested if figures[name]["low"] > baseline["accuracy"]]:
        scores = _scores(max(doubtful, key=lambda name: figures[name]["accuracy"]), figures)
        findings.append(f"{scores}. Among {len(evidence.tested)} probes that may be luck: more questions would tell.")
    return findings


def _image_gain(evidence: Evidence, full: str, figures: Figures) -> str:
    gain, low, high, _ = paired_difference(evidence.scores(full), evidence.scores(_BLIND_TWINS[full]), evidence.groups)
    points = f"{100 * gain:.1f} points ({100 * low:.1f} to {100 * high:.1f})"
    return f"{_scores(full, {full: figures})}: the image adds {points}."


def _model(row: Figures) -> str:
    sentence = f"The model {row['name']} scores {_accuracy(row)}"
    if 0 < row["shortcut_free_questions"] < row["questions"]:
        sentence += f", and {_accuracy(row, 'shortcut_free_')} on the shortcut-free questions"
    if row["missing"] or row["unread"]:
        sentence += f". Replies that are missing ({row['missing']:,}) or unreadable ({row['unread']:,}) count as wrong"
    return f"{sentence}."


def _undecided_pairs(leaderboard: Mapping[str, Sequence[Figures]]) -> list[str]:
    """Which neighbours in the ranking the questions cannot tell apart."""
    places = {row["name"]: place for place, row in enumerate(leaderboard.get("models", []))}
    return [
        f"The lead of {pair['first']} over {pair['second']} may be luck (paired p = {pair['p_value']:.2g})."
        for pair in leaderboard.get("pairs", [])
        if pair["questions"] == "all"
        and not pair["significant"]
        and places[pair["second"]] == places[pair["first"]] + 1
    ]
