"""Writing text. Every continuation is a new branch of one tree, so nothing that has been read is read again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from lightning_vqa.networks.language.reading import Reader
from lightning_vqa.networks.language.tree import Path, PrefixTree

_PLAUSIBLE = 0.05  # Of the likeliest token's probability.


class Written(NamedTuple):
    """Some tokens, and how likely the model was to write them."""

    log_probability: float
    tokens: list[int]


@dataclass
class _Search:
    """The beam search for one answer."""

    growing: list[tuple[int, Written]]  # Each with its last node.
    finished: list[Written]

    def advance(self, tree: PrefixTree, following: Tensor, beams: int, end: int, is_last: bool) -> None:
        """Take one step, given the next token's log-probabilities [growing, vocabulary]."""
        totals = following + following.new_tensor([written.log_probability for _, written in self.growing])[:, None]
        best = totals.flatten().topk(2 * beams)  # Enough that `beams` of them go on.
        going_on = []
        for place, (total, index) in enumerate(zip(best.values.tolist(), best.indices.tolist(), strict=True)):
            beam, token = divmod(index, totals.shape[1])
            node, so_far = self.growing[beam]
            written = Written(total, [*so_far.tokens, token])
            if token != end and not is_last:
                going_on.append((node, written))
            elif place < beams:
                self.finished.append(written)
        self.finished = sorted(self.finished, reverse=True)[:beams]
        # An answer only grows less likely, so a beam that is behind a full list of answers cannot enter it.
        to_beat = self.finished[-1].log_probability if len(self.finished) == beams else -torch.inf
        self.growing = [
            (tree.add(written.tokens[-1:], node)[0], written)
            for node, written in going_on[:beams]
            if written.log_probability > to_beat
        ]


def write(reader: Reader, paths: Sequence[Path], beams: int, length: int, end: int) -> list[list[Written]]:
    """The likeliest continuations of each path, best first, by beam search with no length penalty."""
    found: dict[int, list[Written]] = {}
    for reading, planted in reader.read(paths, spare=beams * length):
        searches = {number: _Search([(nodes[-1], Written(0.0, []))], []) for number, nodes in planted.items()}
        for step in range(length):
            if not (active := [search for search in searches.values() if search.growing]):
                break
            following = reading.predict([node for search in active for node, _ in search.growing])
            for search, own in zip(active, following.split([len(search.growing) for search in active]), strict=True):
                search.advance(reading.tree, own, beams, end, is_last=step == length - 1)
        found |= {number: search.finished for number, search in searches.items()}
    return [found[number] for number in range(len(paths))]


def sample(
    reader: Reader, path: Path, count: int, length: int, ends: Callable[[int], bool], generator: torch.Generator
) -> list[list[int]]:
    """Up to `count` random continuations of a path. Those that do not end within `length` tokens are dropped."""
    ((reading, planted),) = reader.read([path])
    growing = {draw: (planted[0][-1], list[int]()) for draw in range(count)}  # Each with its last node.
    finished = {}
    for _ in range(length):
        if not growing:
            break
        probabilities = reading.predict([node for node, _ in growing.values()]).exp().cpu()
        # Tokens far behind the likeliest are each rare, but between them they would spoil most sentences.
        plausible = probabilities * (probabilities >= _PLAUSIBLE * probabilities.amax(-1, keepdim=True))
        drawn = torch.multinomial(plausible, 1, generator=generator)[:, 0].tolist()
        earlier, growing = growing, {}
        for (draw, (node, tokens)), token in zip(earlier.items(), drawn, strict=True):
            if ends(token):
                finished[draw] = [*tokens, token]
            else:
                growing[draw] = reading.tree.add([token], node)[0], [*tokens, token]
    return [finished[draw] for draw in sorted(finished)]  # In the order of finishing, short ones would come first.
