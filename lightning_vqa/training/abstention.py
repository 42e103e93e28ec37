"""Fitting the summaries by which a model abstains.

Each limit is set on photos and questions that the summary has not seen, by leaving out their whole group.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from scipy.special import expit

from lightning_vqa.data.prepared import Prepared
from lightning_vqa.inference.abstention import Abstention, Level, Region, directions
from lightning_vqa.inference.trained import Trained
from lightning_vqa.metrics.statistics import interval

_FAMILIAR = 0.98  # The share of new photos, and of new questions, of the training kind that should pass.
_FEWEST_PHOTOS, _MOST_PHOTOS, _FOLDS = 20, 2000, 5
_MOST_AXES, _PHOTOS_AN_AXIS, _MOST_LEVERAGE = 32, 10, 0.5  # So that no axis describes one photo.
_FEWEST_GROUPS = 2  # That use a word. The words of one photo or patient stay out of the model.
_ALWAYS_FAMILIAR = 0.2  # One new word in five, even if every training question follows a template.
_EXAMPLES, _GROUPS_AN_EXAMPLE = 4, 3
_FEWEST_ANSWERED = 10
_SCORES = [0.0, *expit(np.linspace(-6, 10, 161)).round(6).tolist()]


def fit_familiar(prepared: Prepared, earlier: Abstention | None) -> Abstention:
    """What the training rows are like, beside what a model that is being fine-tuned was used to."""
    rows, questions, earlier = prepared.training_rows, prepared.batcher.questions, earlier or Abstention()
    groups = np.unique(prepared.corpus.groups[rows], return_inverse=True)[1]
    fitted = Abstention(earlier.regions + _regions(prepared, rows, groups))
    if questions.question is not None:
        words, unknown = _common_words(prepared, questions.question[rows], groups)
        limit = max(_limit(unknown), _ALWAYS_FAMILIAR, earlier.most_unknown if earlier.question_words else 0)
        fitted = replace(fitted, question_words=earlier.question_words | words, most_unknown=limit)
        fitted = replace(fitted, common_questions=_common_questions(prepared, questions.question[rows], groups))
    if questions.choices:
        texts, counts = questions.choices.take(rows)
        words, _ = _common_words(prepared, texts, np.repeat(groups, counts))
        fitted = replace(fitted, choice_words=earlier.choice_words | words)
    return fitted


def with_levels(
    trained: Trained, confidences: np.ndarray, scores: np.ndarray, groups: np.ndarray, familiar: np.ndarray
) -> Trained:
    """The model, knowing the accuracy and the share of some held-out answers above each of a fixed set of scores."""
    levels: dict[int, Level] = {}
    for least in _SCORES:
        answered = familiar & (confidences >= least)
        if (count := int(answered.sum())) >= _FEWEST_ANSWERED and count not in levels:
            figures = count / len(scores), scores[answered].mean().item(), *interval(scores[answered], groups[answered])
            levels[count] = Level(least, *(round(figure, 4) for figure in figures))
    return replace(trained, abstention=replace(trained.abstention, levels=tuple(levels.values()), target_accuracy=None))


def _regions(prepared: Prepared, rows: np.ndarray, groups: np.ndarray) -> tuple[Region, ...]:
    """The region of the training photos, or none if they are too few to summarise."""
    if not prepared.batcher.images:
        return ()
    pooled, images = prepared.batcher.images.features["pooled"], prepared.corpus.table.image[rows]
    seen = np.flatnonzero(pooled.present[images])
    one_a_photo = seen[np.unique(prepared.corpus.photos[rows[seen]], return_index=True)[1]][:_MOST_PHOTOS]
    folds = np.unique(groups[one_a_photo], return_inverse=True)[1] % _FOLDS
    if len(one_a_photo) < _FEWEST_PHOTOS or folds.max() < _FOLDS - 1:
        return ()
    features, distances = pooled.of(images[one_a_photo]), np.empty(len(folds))
    for fold in range(_FOLDS):
        distances[folds == fold] = _gaussian(features[folds != fold]).distances(features[folds == fold])
    region = _gaussian(features)
    return (region._replace(variances=region.variances * max(_limit(distances), 1.0)),)


def _gaussian(features: np.ndarray) -> Region:
    """Probabilistic PCA (Tipping and Bishop, 1999), without any photo so odd that it would get an axis to itself."""
    vectors = directions(features)
    offsets, (count, width) = vectors - vectors.mean(0), vectors.shape
    rank = max(1, min(_MOST_AXES, count // _PHOTOS_AN_AXIS, width // 2))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        shares, lengths, axes = torch.svd_lowrank(offsets, rank)  # [photos, axes], [axes], [width, axes]
    if (odd := shares.square().sum(1).numpy() > _MOST_LEVERAGE).any() and count - odd.sum() >= _PHOTOS_AN_AXIS:
        return _gaussian(features[~odd])
    rest = (offsets.square().sum() - lengths.square().sum()) / (width - len(lengths))
    return Region(vectors.mean(0), axes.T, (torch.cat([lengths.square(), rest[None]]) / count).clamp(1e-9))


def _common_words(prepared: Prepared, texts: np.ndarray, groups: np.ndarray) -> tuple[frozenset[str], np.ndarray]:
    """The words that several groups use, and the share of each text's words that would not be so without its group."""
    tokens = prepared.batcher.texts.tokens
    words, lengths = tokens.ids.take(texts)
    users = _users(words, np.repeat(groups, lengths))
    unknown = np.bincount(np.repeat(np.arange(len(texts)), lengths), users[words] <= _FEWEST_GROUPS) / lengths
    return frozenset(tokens.words[word] for word in np.flatnonzero(users >= _FEWEST_GROUPS)), unknown


def _common_questions(prepared: Prepared, texts: np.ndarray, groups: np.ndarray) -> tuple[str, ...]:
    users = _users(texts, groups)
    commonest = np.argsort(-users, kind="stable")[:_EXAMPLES]
    return tuple(prepared.batcher.texts.texts[text] for text in commonest if users[text] >= _GROUPS_AN_EXAMPLE)


def _users(items: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each item's number, how many groups it occurs in."""
    count = int(items.max()) + 1
    return np.bincount(np.unique(groups * count + items) % count)


def _limit(values: np.ndarray) -> float:
    """The value that a further one is expected to stay within `_FAMILIAR` of the time, or else the largest."""
    return float(np.sort(values)[min(math.ceil(_FAMILIAR * (len(values) + 1)), len(values)) - 1])
