"""LSTM pieces over packed words."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from lightning_vqa.hardware import half_precision

_LONG_SHARE, _SMALL_BATCH = 0.2, 64


def with_data(words: PackedSequence, data: Tensor) -> PackedSequence:
    """The same packing, over other values for its words."""
    return PackedSequence(data, *words[1:])


def owners(words: PackedSequence) -> Tensor:
    """The text that each packed word belongs to."""
    assert words.sorted_indices is not None
    return torch.cat([words.sorted_indices[:size] for size in words.batch_sizes.tolist()])


def select(words: PackedSequence, index: Tensor) -> PackedSequence:
    """One packed text for each entry of `index`."""
    padded, lengths = nn.utils.rnn.pad_packed_sequence(words)
    return nn.utils.rnn.pack_padded_sequence(padded[:, index], lengths[index.cpu()], enforce_sorted=False)


def final_states(lstm: nn.LSTM, words: PackedSequence) -> tuple[Tensor, Tensor]:
    """Each text's last hidden and cell states, [layers, texts, hidden], computed in fp32.

    CUDA's autocast would run the LSTM in fp16 even under bf16, where no loss scaling guards it.
    """
    with torch.autocast(words.data.device.type, enabled=False):
        return lstm(with_data(words, words.data.float()))[1]


def last_state(lstm: nn.LSTM, words: PackedSequence) -> Tensor:
    """Each text's last hidden state, [texts, hidden], from a one-layer LSTM."""
    return _last_state_padded(lstm, words) if words.data.device.type == "cpu" else final_states(lstm, words)[0][0]


def _last_state_padded(lstm: nn.LSTM, words: PackedSequence) -> Tensor:
    """A CPU's fused kernel is faster but takes no packed input. The few longest texts run apart, to save padding."""
    places, lengths = nn.utils.rnn.pad_packed_sequence(PackedSequence(torch.arange(len(words.data)), words.batch_sizes))
    bounds = [int(_LONG_SHARE * len(lengths))] if len(lengths) > _SMALL_BATCH else []
    native = torch.is_autocast_enabled("cpu") and half_precision(words.data.device) is not None
    states = []
    with torch.autocast("cpu", enabled=native):  # That kernel has no emulated bf16.
        for group, own in zip(places.tensor_split(bounds, 1), lengths.tensor_split(bounds), strict=True):
            every, _ = lstm(nn.functional.embedding(group[: own[0]], words.data.float()))
            states.append(nn.functional.embedding((own - 1) * len(own) + torch.arange(len(own)), every.flatten(0, 1)))
    return torch.cat(states)[words.unsorted_indices]


class Recurrence(nn.Module):
    """An LSTM whose inputs come already projected to its four gates, so that a shared input is projected once."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.feedback = nn.Linear(hidden, 4 * hidden, bias=False)

    def forward(self, gates: PackedSequence) -> tuple[Tensor, Tensor]:
        """The last state of each text, and every state in packed order."""
        sizes = gates.batch_sizes.tolist()
        hidden = cell = gates.data.new_zeros(sizes[0], self.feedback.in_features)
        states = []
        for step in gates.data.split(sizes):
            hidden, cell = self.step(step, hidden[: len(step)], cell[: len(step)])
            states.append(hidden)
        # Texts are packed longest first, so each step's tail is the texts that end there.
        ending = [state[following:] for state, following in zip(states, [*sizes[1:], 0], strict=True)]
        return torch.cat(ending[::-1])[gates.unsorted_indices], torch.cat(states)

    def step(self, gates: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        """The hidden and cell states after one more word."""
        admit, keep, candidate, show = (gates + self.feedback(hidden)).chunk(4, dim=1)
        cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
        return show.sigmoid() * cell.tanh(), cell
