"""Ranks the layers of a quantized model by what each alone costs at the outputs.

`stages` cuts both models into the same layers. `trials` measures each on one sample, with `ranges` for the values that
are rounded, and `reasons` says why a layer loses. `exclusion` looks for the layers to leave in float, and `mixing` runs
the model without them. `driver` does all that in order.
"""

from workbench.comparison.sensitivity.driver import sensitivity, sensitivity_for
from workbench.comparison.sensitivity.result import Layer, Sensitivity

__all__ = ["Layer", "Sensitivity", "sensitivity", "sensitivity_for"]
