"""What is known of a layer that has been recognised."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    """A sort of layer, in words for a reader."""

    LAYER_NORM = "layer norm"
    RMS_NORM = "RMS norm"
    GELU = "GELU"
    GELU_BY_TANH = "GELU (tanh)"
    SILU = "SiLU"
    ATTENTION = "attention"


@dataclass(frozen=True)
class Layer:
    """Nodes that together compute one layer. Only the last one's result is used elsewhere."""

    kind: Kind
    nodes: tuple[str, ...]
    """In running order. The constants that they take are not among them."""
    inputs: tuple[str, ...]
    """The tensor that it works on, and then its weights. For attention: queries, keys, values, and then masks."""

    @property
    def result(self) -> str:
        return f"{self.nodes[-1]}:0"


@dataclass(frozen=True)
class Norm(Layer):
    """A layer norm or an RMS norm."""

    axes: tuple[int, ...]
    epsilon: float
    scale: str | None
    offset: str | None
