"""The constant evaluator: which tensors have one value in every run, and why the others do not."""
