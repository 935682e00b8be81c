"""Runs two graphs on the same feeds, and finds where they part.

`ends` matches their inputs and outputs, and `evidence` looks for made-up feeds on which they differ. `flow` records
each run, with a `sketch` of every tensor and the same random `draws`. `pairing` finds the counterparts, `measuring` has
their errors, and `blame` picks the first difference, for which `causes` finds the reason.
`driver` does all that in order.
"""

from workbench.comparison.driver import compare, compare_for
from workbench.comparison.result import Comparison, Difference, TensorPair

__all__ = ["Comparison", "Difference", "TensorPair", "compare", "compare_for"]
