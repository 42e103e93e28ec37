"""The likelihood of given texts."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from lightning_vqa.networks.language.reading import Reader
from lightning_vqa.networks.language.tree import PrefixTree, Text


def log_likelihoods(reader: Reader, texts: Sequence[Text]) -> Tensor:
    """The log-probability of each text, [texts]."""
    trees = list(reader.plant([text.path[:-1] for text in texts]))  # A last token is predicted, and never read.
    total = torch.zeros(len(texts), device=reader.model.device)
    for tree, planted in trees:
        if torch.is_grad_enabled() and tree is not trees[-1][0]:
            # Computed again in the backward pass, so that memory holds one tree's activations at a time.
            total = total + checkpoint(_score, reader, texts, tree, planted, use_reentrant=False)
        else:
            total = total + _score(reader, texts, tree, planted)
    return total


def _score(reader: Reader, texts: Sequence[Text], tree: PrefixTree, planted: dict[int, list[int]]) -> Tensor:
    """The log-probabilities of the texts that are in this tree, and zeros for the others."""
    steps = [
        (number, nodes[-back], texts[number].path[-back])
        for number, nodes in planted.items()
        for back in range(1, texts[number].length + 1)
    ]
    numbers, nodes, tokens = torch.tensor(steps, device=reader.model.device).T
    # Only the nodes that predict something go through the vocabulary layer, and each of them once.
    distinct, index = nodes.unique(return_inverse=True)
    scores = reader.begin(tree).predict(distinct.tolist())[index, tokens]
    return scores.new_zeros(len(texts)).index_add(0, numbers, scores)
