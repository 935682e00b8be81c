"""What can be known without running a graph: shapes, constants, and the reason for each."""

from workbench.analysis.constants.evaluation import Constant, evaluate_constant
from workbench.analysis.explanation import Explanation
from workbench.analysis.shapes.inference import Shapes, infer_shapes

__all__ = ["Constant", "Explanation", "Shapes", "evaluate_constant", "infer_shapes"]
