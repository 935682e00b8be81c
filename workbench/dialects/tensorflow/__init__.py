"""All that is TensorFlow's.

The other packages reach four parts by name: `dialect` (ops, function bodies and new nodes), `files`, `rewrites` and
`conventions` (the habits of its users). `builder` is public as `wb.Builder`, `wb.op` and their kin.
"""
