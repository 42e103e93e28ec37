"""A run's scores in sentences."""

from collections.abc import Iterator, Mapping

Scores = Mapping[str, float]  # One split's figures.


def accuracy_verdict(own: Scores, split: str) -> str:
    """The headline."""
    if not own["questions"]:
        return f"There is no score, because the model was trained on all {own['trained_questions']:,.0f} questions."
    which = "questions" if split == "all" else f"{'validation' if split == 'val' else split} questions"
    return (
        f"The model scores {own['accuracy']:.1%} on {own['questions']:,.0f} {which} "
        f"(95% interval {own['accuracy_low']:.1%} to {own['accuracy_high']:.1%})."
    )


def image_verdict(own: Scores, is_training_run: bool, reads_images: bool) -> str:
    """Whether the image helps. That is claimed only if the gain's whole interval is above zero."""
    if not reads_images:
        return "This model does not look at the image."
    if "blind_accuracy" not in own:
        remedy = (
            "To find out, train with `--blind_baseline true`."
            if is_training_run
            else "Only a training run measures that."
        )
        return f"Whether the image helps was not measured. {remedy}"
    blind = f"Without it, the same recipe scores {own['blind_accuracy']:.1%}"
    if "image_gain" not in own:
        place = "below" if own["blind_accuracy"] < own["accuracy_low"] else "within"
        place = "above" if own["blind_accuracy"] > own["accuracy_high"] else place
        verdict = {"below": "seems to help", "within": "may not help", "above": "seems to hurt"}[place]
        return f"The image {verdict}. {blind}, which is {place} that interval. This older run has no paired test."
    gain, low, high = (100 * own[f"image_gain{end}"] for end in ("", "_low", "_high"))
    verdict = "The image helps." if low > 0 else "The image hurts." if high < 0 else "The image is not shown to help."
    return f"{verdict} {blind}, so the image adds {gain:+.1f} points (95% interval {low:+.1f} to {high:+.1f})."


def overlap_verdicts(own: Scores, is_overlap_known: bool, has_images: bool) -> Iterator[str]:
    """How many of the questions are about photos and groups that the model has met, and what that does to its score."""
    total = own["questions"]
    for kind, about in (("photo", "about photos"), ("group", "from groups")):
        # Older runs count only the questions that are unseen.
        seen = own.get(f"seen_{kind}_questions", total - own.get(f"unseen_{kind}_questions", total))
        if seen == total:
            yield f"Every question is {about} that the model has met, so its score on new {kind}s is not known."
        elif seen:
            on_seen = f"{own[key]:.1%} on those, and " if (key := f"seen_{kind}_accuracy") in own else ""
            yield (
                f"{seen:,.0f} of the questions ({seen / total:.0%}) are {about} that the model has met. "
                f"It scores {on_seen}{own[f'unseen_{kind}_accuracy']:.1%} on the {total - seen:,.0f} others."
            )
        elif kind == "photo" and has_images and is_overlap_known:
            yield "No photo is shared between these questions and the training."
        elif kind == "photo" and has_images:
            yield "It is not known whether the model has met any of these photos."


def caveats(own: Scores) -> Iterator[str]:
    """What else bears on the score."""
    if "majority_accuracy" in own:
        clear = own["majority_accuracy"] < own["accuracy_low"]
        doubt = "" if clear else " The model is not clearly better than that."
        yield f"Always giving the commonest answer scores {own['majority_accuracy']:.1%}.{doubt}"
    if own.get("answerable_share", 1) < 1:
        yield f"The model's vocabulary holds a right answer to {own['answerable_share']:.1%} of the questions."
    if own.get("trained_questions"):
        yield f"{own['trained_questions']:,.0f} more questions were trained on. They count in no score or chart."
    if own.get("bad_image_questions"):
        yield f"{own['bad_image_questions']:,.0f} questions have an image that cannot be read, and count as wrong."
