"""Runs two graphs on the same feeds, and finds where they part.

`ends` matches their inputs and outputs, and `evidence` looks for made-up feeds on which they differ. `flow` records
each run, with a `sketch` of every tensor and the same random `draws`. `pairing` finds the counterparts, `measuring` has
their errors, and `blame` picks the first difference, for which `causes` finds the reason.
`setup` and `inquiry` do that for one set of feeds, and `driver` does all in order.

Between models of unequal `precision`, `aligning` finds the counterparts, and `losses` where most is lost. Values count
as `real_numbers`. Over many samples, `spreading` shares out the work, `watching` shows a run's tensors, and `tallying`
sums their `noise`. `sensitivity` ranks quantized layers, and `sides` has real runtimes and recordings.
"""

from workbench.comparison.driver import compare, compare_for
from workbench.comparison.result import Comparison, Difference, TensorPair

__all__ = ["Comparison", "Difference", "TensorPair", "compare", "compare_for"]
