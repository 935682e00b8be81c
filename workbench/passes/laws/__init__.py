"""The laws of the families: rules of algebra that hold in every format.

They are exact for every input, NaN and infinity included. So there is no `x * 0`, and no sum is regrouped.
`x + 0` turns -0.0 into 0.0; we let that go.
"""

from collections.abc import Sequence

from workbench.passes.laws import arithmetic, layout, reshaping, sinking
from workbench.passes.laws.matching import Law

LAWS: Sequence[Law] = (*arithmetic.LAWS, *layout.LAWS, *reshaping.LAWS, *sinking.LAWS)
"""An op's laws are tried in this order."""

CHAIN_LAWS: Sequence[Law] = layout.CHAIN_LAWS
"""The laws that make one node of a whole chain. They meet its last node first, so that each part is copied once."""
