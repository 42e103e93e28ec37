"""Hashes that name photos, questions and groups, and the links between them."""

from collections.abc import Iterable

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lightning_vqa.chunking import even_parts
from lightning_vqa.data.questions import QuestionTable, factorise
from lightning_vqa.features.copies import cluster_copies
from lightning_vqa.files import digest
from lightning_vqa.text import fold


def hashes(keys: Iterable[str | bytes]) -> np.ndarray:
    """A positive integer for each key, the same in every run."""
    return np.fromiter((int.from_bytes(digest(key)[:7]) for key in keys), np.int64)


def least_linked(names: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Each name is linked to the number beside it. For each, find the least name that a chain of links leads to."""
    nodes, ends = np.unique([names, links], return_inverse=True)
    named, linked = ends.reshape(2, -1)
    graph = coo_array((np.ones(len(names)), (named, linked)), (len(nodes), len(nodes)))
    component = connected_components(graph, directed=False)[1][named]
    least = np.full(len(nodes), np.iinfo(np.int64).max)
    np.minimum.at(least, component, names)
    return least[component]


def merge_copies(images: np.ndarray, signatures: np.ndarray) -> np.ndarray:
    """The images' hashes, with one for all the copies of a photo."""
    return least_linked(images, links=-1 - cluster_copies(signatures))  # Negative, so that none equals a hash.


def named_groups(table: QuestionTable) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a value in the group column, and its hash for each."""
    names, (group,) = factorise(table.arrow["group"])
    rows = np.flatnonzero(group >= 0)
    return rows, hashes(f"group {name}" for name in names)[group[rows]]


def subjects(table: QuestionTable, photos: np.ndarray) -> np.ndarray:
    """What each row is about: its photo, from `photos`; with none, its group; with neither, its question."""
    about = np.zeros(len(table), np.int64)
    grouped, groups = named_groups(table)
    about[grouped] = groups
    about[table.has_image] = photos[table.image[table.has_image]]
    alone = np.setdiff1d(np.flatnonzero(~table.has_image), grouped)
    about[alone] = hashes(table.column("question", alone))
    return about


def link_groups(table: QuestionTable, about: np.ndarray) -> np.ndarray:
    """The hash of each row's group: all the rows that are linked to it by a subject or by the group column."""
    # A named group goes by its name, so that a new photo of a patient does not move the patient.
    names = about.copy()
    grouped, groups = named_groups(table)
    names[grouped] = groups
    return least_linked(names, links=about) if len(grouped) else about


def wordings(table: QuestionTable) -> np.ndarray:
    """A hash of what each row asks. With no image to tell rows apart, the choices count too."""
    distinct = pc.unique(table.arrow["question"])  # They stay in Arrow, which holds millions far more compactly.
    question = pc.index_in(table.arrow["question"], distinct).to_numpy()
    own = hashes(f"question {fold(text.as_py() or '')}" for text in distinct)[question]
    stories, (story,) = factorise(table.arrow["story"])
    own[story >= 0] ^= hashes(f"story {fold(text)}" for text in stories)[story[story >= 0]]
    for rows in even_parts(np.flatnonzero(~table.has_image & (table.choice_counts > 0))):
        own[rows] ^= hashes(str(sorted(map(fold, choices))) for choices in table.column("choices", rows))
    return own
