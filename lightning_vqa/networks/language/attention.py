"""Attention over a prefix tree on a CPU, where PyTorch's fused kernel takes three times as long as plain products.

Neighbouring nodes have nearly the same ancestors. So each block of nodes is compared with its own ancestors alone,
and the cost grows with the size of the tree and not with its square.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

_BLOCK_SIZE = 96


class Block(NamedTuple):
    """What some consecutive nodes attend to."""

    ancestors: Tensor  # [ancestors]: the nodes that any of them attends to.
    mask: Tensor  # [nodes, ancestors], to be added to the scores.


def cut_blocks(mask: Tensor) -> list[Block]:
    """The blocks of an additive mask [queries, keys]."""
    blocks = []
    for rows in mask.split(_BLOCK_SIZE):
        ancestors = (rows == 0).any(0).nonzero()[:, 0]
        blocks.append(Block(ancestors, rows[:, ancestors]))
    return blocks


def attend_by_blocks(
    layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, *_: Any, scaling: float, blocks: list[Block], **__: Any
) -> tuple[Tensor, None]:
    """An attention function for transformers, on a batch of one tree."""
    key, value = key[0], value[0]  # [groups, nodes, width]; a group of heads shares its keys and values.
    query = (query[0] * scaling).unflatten(0, (len(key), -1))  # [groups, heads, nodes, width]
    outputs = []
    for queries, (ancestors, mask) in zip(query.split(_BLOCK_SIZE, dim=2), blocks, strict=True):
        scores = queries.flatten(1, 2) @ key.index_select(1, ancestors).mT  # [groups, heads * nodes, ancestors]
        weights = (scores.view(-1, *mask.shape) + mask).softmax(-1).view_as(scores)
        mixed = weights @ value.index_select(1, ancestors)
        outputs.append(mixed.view(-1, len(mask), mixed.shape[-1]).transpose(0, 1))  # [nodes, all heads, width]
    return torch.cat(outputs)[None], None
