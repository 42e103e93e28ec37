"""Sparing a network the largest product of a further question about the same photo."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

_LARGE_WEIGHT = 1 << 22


class LastProjections(TorchFunctionMode):
    """Within it, a large linear layer that is given the same vector as last time gives its last result.

    The MLP's image weights take 64 MB, and reading them is most of the cost of a question.
    """

    def __init__(self) -> None:
        super().__init__()
        self._last: dict[int, tuple[Tensor, Tensor]] = {}

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function is not F.linear or options or len(arguments[0]) > 1 or arguments[1].numel() < _LARGE_WEIGHT:
            return function(*arguments, **options or {})
        inputs, layer = arguments[0], arguments[1].data_ptr()
        if layer not in self._last or not torch.equal(self._last[layer][0], inputs):
            self._last[layer] = inputs.clone(), function(*arguments)
        return self._last[layer][1].clone()
