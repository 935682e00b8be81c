"""Rewrites that are found or checked by running the model: `relax` and `to_float16`.

For `relax`, `following` finds where each tensor has its `rows`, and which `repairs` a node needs for that.
"""
