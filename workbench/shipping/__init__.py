"""The last steps before a model ships: `relax`, `to_float16` and `diff`.

For `relax`, `following` finds where each tensor has its `rows`, and which `repairs` a node needs for that.
For `float16`, `ranges` watches the samples, and `keeping` and `blaming` decide what stays in float32.
For `diff`, `matching` pairs the nodes, and `changes` says how a pair differs.
"""
