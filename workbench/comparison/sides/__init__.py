"""What may stand in place of the second graph: a real runtime, or the values that something else recorded.

`runtimes` imports the real ones, and `pieces` gives them parts of a graph as files. `matching` finds the tensors of a
recording. `judging` holds each node to the side's own inputs, and `narrowing` cuts a fault down to few nodes.
`driver` does all that in order.
"""

from workbench.comparison.sides.recordings import Recording, recorded
from workbench.comparison.sides.runtimes import RunBy, run_by

Side = RunBy | Recording

__all__ = ["Recording", "RunBy", "Side", "recorded", "run_by"]
