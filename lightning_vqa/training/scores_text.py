"""A run's scores in words."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

_BESIDE = {
    "macro_f1": "macro-F1",
    "majority_accuracy": "majority answer",
    "blind_accuracy": "without the image",
    "zero_shot_accuracy": "zero-shot",
    "initial_accuracy": "before fine-tuning",
}
_MOST_PARTS = 12


def describe_scores(metrics: Mapping[str, float], splits: Sequence[str]) -> str:
    """A few lines for each split."""
    lines = []
    for split in splits:
        own = {key.removeprefix(f"{split}/"): value for key, value in metrics.items() if key.startswith(f"{split}/")}
        lines.append("\n  ".join(_lines(split, own)))
    if "folds" in metrics:
        lines.append(f"The test scores pool {metrics['folds']} folds. The saved model comes from the whole table.")
    if "seeds" in metrics:
        lines.append(f"These are means of {metrics['seeds']} seeds. The saved model is the best on validation.")
    return "\n".join(lines)


def _lines(split: str, own: dict[str, float]) -> Iterator[str]:
    if not own:
        yield f"{split}: no answers, so predictions and no score"
        return
    if not own["questions"]:
        yield f"{split}: no score, because the model was trained on all {own['trained_questions']:,} questions"
        return
    spread = f" ± {own['accuracy_std']:.1%} between seeds" if "accuracy_std" in own else ""
    yield (
        f"{split} accuracy: {own['accuracy']:.1%}{spread} (95% interval {own['accuracy_low']:.1%} to "
        f"{own['accuracy_high']:.1%}; {own['questions']:,} questions)"
    )
    yield from _breakdowns(own)
    yield ", ".join(f"{label} {own[key]:.1%}" for key, label in _BESIDE.items() if key in own)
    if "image_gain" in own:
        gain, low, high = (100 * own[f"image_gain{end}"] for end in ("", "_low", "_high"))
        yield f"the image adds {gain:.1f} points (95% interval {low:.1f} to {high:.1f})"
    if own.get("answerable_share", 1) < 1:
        yield f"the model could ever give a right answer to {own['answerable_share']:.1%} of these questions"
    if own.get("trained_questions"):
        yield f"{own['trained_questions']:,} more questions were trained on, and are left out"
    for name in ("seen_photo", "unseen_photo", "seen_group", "unseen_group"):
        if f"{name}_accuracy" in own:
            score, count = own[f"{name}_accuracy"], own[f"{name}_questions"]
            yield f"on {name.replace('_', ' ')}s: {score:.1%} ({count:,} questions)"
    if "bad_image_questions" in own:
        yield f"{own['bad_image_questions']:,} questions with a bad image were counted as wrong"


def _breakdowns(own: dict[str, float]) -> Iterator[str]:
    parts: dict[str, list[str]] = {}
    for key, score in own.items():
        if key.startswith("accuracy/"):
            parts.setdefault("type", []).append(f"{key.removeprefix('accuracy/')} {score:.1%}")
        elif key.startswith("by/") and key.endswith("/accuracy"):
            _, column, value = key.removesuffix("/accuracy").split("/", 2)
            parts.setdefault(column, []).append(f"{value} {score:.1%}")
    for column, shown in parts.items():
        if len(shown) > 1:
            yield f"by {column}: {', '.join(islice(shown, _MOST_PARTS))}{', ...' * (len(shown) > _MOST_PARTS)}"
