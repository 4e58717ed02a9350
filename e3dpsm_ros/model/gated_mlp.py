"""The MLP of the released attention and S5 blocks."""

from torch import Tensor, nn
from torch.nn import functional


class GatedMlp(nn.Module):
    """An MLP with the GEGLU activation (Shazeer, 2020)."""

    def __init__(self, width: int, hidden: int, bias: bool) -> None:
        super().__init__()
        self.value = nn.Linear(width, hidden, bias)
        self.gate = nn.Linear(width, hidden, bias)
        self.output = nn.Linear(hidden, width, bias)

    def forward(self, rows: Tensor) -> Tensor:
        return self.output(self.value(rows) * functional.gelu(self.gate(rows)))
