"""What an op means in any format: its shape rule, its rule on sizes, its kernel, its cost and its laws.

A family is an `OperandOp`. Its plain class attributes are settings, in which formats differ. A dialect derives its
ops from the families, and says how its own inputs and attributes become their operands and settings. The laws
that the settings state are applied by `passes.laws`.
"""
