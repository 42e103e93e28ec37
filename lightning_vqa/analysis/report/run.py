"""The page of a run or an evaluation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from lightning_vqa.analysis.report import verdicts
from lightning_vqa.analysis.report.charts import Bar, Bars, Panel, breakdown_charts, training_curves
from lightning_vqa.analysis.report.confidence import accuracy_against_share, calibration
from lightning_vqa.analysis.report.gallery import Answers, Filter, Gallery, breakdown_filters, either, outcomes
from lightning_vqa.analysis.report.mistakes import Mistakes, confidence_orders
from lightning_vqa.analysis.report.records import Records
from lightning_vqa.analysis.report.rendering import Page
from lightning_vqa.errors import UserError
from lightning_vqa.files import read_json
from lightning_vqa.metrics.statistics import interval
from lightning_vqa.training.folders import RunFolder

_SPLITS = ("all", "test", "val", "test-dev", "train")  # The first that is scored is reported.
_BASELINES = {
    "majority_accuracy": "Commonest answer",
    "blind_accuracy": "Without the image",
    "zero_shot_accuracy": "Zero-shot",
    "initial_accuracy": "Before fine-tuning",
}
_OLDER = (
    "This folder is from an earlier release, which did not look for near copies of photos, and whose intervals were "
    "too narrow on little data. The intervals here are worked out anew, by photo."
)


def run_page(run: RunFolder, dataset: str, split: str | None) -> Page:
    """The scores of the run, and the predictions of the model that it saved."""
    if not run.metrics.exists():
        raise UserError(f"{run.path} has no {run.metrics.name}. Is it a finished run, evaluation or audit?")
    metrics = run.read_metrics()
    split, saved = _scored_split(run, metrics, split), _saved_seed(run) if "seeds" in metrics else run
    own = {name.partition("/")[2]: value for name, value in metrics.items() if name.startswith(f"{split}/")}
    records, model = Records.read(saved.predictions(split)), _model_config(run)
    counted = ~np.array(records["trained"]) if "trained_questions" in own else np.ones(len(records), bool)
    mistakes = Mistakes(records, counted)
    history = read_json(path) if (path := saved.path / "history.json").exists() else []
    sections: dict[str, list[Panel]] = {}
    findings = list(_method(metrics, split, saved))
    if "group" not in records:
        own["accuracy_low"], own["accuracy_high"] = interval(records.scores, records.groups)
        findings.append(_OLDER)
    if counted.any():
        findings = [*_findings(own, records, model, _is_overlap_known(run, records, model)), *findings]
        confidences, scores = np.array(records["confidence"])[counted], records.scores[counted]
        sections = {
            "Scores": [_beside_baselines(own), *breakdown_charts(records, counted)],
            "Mistakes": list(mistakes.panels()),
            "Confidence": [
                calibration(confidences, scores, records.groups[counted]),
                accuracy_against_share(confidences, scores),
            ],
            "Training": list(training_curves({"": history})),
        }
    return Page(
        kind="Run" if model else "Evaluation",
        name=run.path.resolve().name,
        about=[dataset, *_parts_of(model)],
        verdict=verdicts.accuracy_verdict(own, split),
        findings=findings,
        sections=sections,
        gallery=_gallery(records, mistakes),
    )


def _scored_split(run: RunFolder, metrics: dict[str, float], asked: str | None) -> str:
    scored = [name for name in _SPLITS if f"{name}/questions" in metrics]
    if not scored:
        raise UserError(f"{run.path} has no scored predictions, because its data has no answers.")
    if asked and asked not in scored:
        raise UserError(f"{run.path} has no scores for {asked}. Set `split` to one of: {', '.join(scored)}.")
    return asked or scored[0]


def _saved_seed(run: RunFolder) -> RunFolder:
    config = run.read_config()
    seeds = [run.of_seed(config["seed_everything"] + step) for step in range(config["seeds"])]
    return max(seeds, key=lambda seed: seed.read_metrics().get("val/accuracy", 0))


def _model_config(run: RunFolder) -> dict[str, Any]:
    """That of the model in the folder. An evaluation has none."""
    return read_json(path) if (path := run.model / "config.json").exists() else {}


def _parts_of(model: dict[str, Any]) -> list[str]:
    """The network and the image encoder, without the encoder's options."""
    if not model:
        return []
    encoder = model["recipe"]["data"]["image_encoder"]
    return [model["network"], *([encoder.partition(",")[0]] if encoder else [])]


def _is_overlap_known(run: RunFolder, records: Records, model: dict[str, Any]) -> bool:
    """Whether the photos were compared with all that the model has met, even before it was fine-tuned."""
    if run.footprint.exists():
        return bool(load_file(run.footprint)["known"].all())
    # The first release compared them in every run, but recorded nothing unless it found some.
    return "init" not in model["recipe"] if model else "seen_photo" in records


def _findings(own: dict[str, float], records: Records, model: dict[str, Any], is_overlap_known: bool) -> Iterator[str]:
    has_images = any(records["image"])
    reads_images = has_images and (not model or bool(model["recipe"]["data"]["image_encoder"]))
    yield verdicts.image_verdict(own, bool(model), reads_images)
    yield from verdicts.overlap_verdicts(own, is_overlap_known, has_images)
    yield from verdicts.caveats(own)


def _method(metrics: dict[str, float], split: str, saved: RunFolder) -> Iterator[str]:
    if "folds" in metrics and split == "test":
        yield (
            f"The answers pool {metrics['folds']:.0f} folds, each from a model that was trained on the others. "
            "The saved model was trained on all of them."
        )
    elif split == "val":
        yield "Validation chose how long to train and set the confidence, so these figures are on the hopeful side."
    if metrics.get("best_epoch") == 0:
        yield "Training did not do clearly better on validation, so the model stays as it came."
    if "seeds" in metrics:
        yield (
            f"These scores are means of {metrics['seeds']:.0f} seeds, with a standard deviation of "
            f"{100 * metrics[f'{split}/accuracy_std']:.1f} points. All that follows the first chart is of "
            f"{saved.path.name}, the best on validation, whose model was saved."
        )


def _beside_baselines(own: dict[str, float]) -> Bars:
    bars = [Bar(label, own[name], style="baseline") for name, label in _BASELINES.items() if name in own]
    bars.append(Bar("This model", own["accuracy"], own["accuracy_low"], own["accuracy_high"]))
    note = f"The thin lines are 95% intervals. The model's macro-F1 is {own['macro_f1']:.1%}."
    return Bars("Accuracy", bars, note)


def _gallery(records: Records, mistakes: Mistakes) -> Gallery:
    filters = {"outcome": Filter("Outcome", outcomes(records["score"])), **breakdown_filters(records)}
    filters["confusion"] = Filter("Confusion", mistakes.confusion_tags())
    if "blind_score" in records:
        filters["blind"] = Filter("Without the image", outcomes(records["blind_score"]))
    if "seen_photo" in records:
        filters["photo"] = Filter("Photo", either(records["seen_photo"], "met before", "new"))
    if "familiar" in records:
        filters["input"] = Filter("Input", either(records["familiar"], "familiar", "unfamiliar"))
    if "trained" in records:
        filters["trained"] = Filter("Question", either(records["trained"], "trained on", "held out"))
    answers = Answers("Model", records["prediction"], records["score"], records["confidence"])
    return Gallery(records, [answers], filters, confidence_orders(records))
