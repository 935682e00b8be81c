"""Reads, prepares and makes up the values that a model is fed.

`files` turns a file into an array, through `arrays`, `pictures` or `sounds`, and `literals` does so for typed text.
`preparation` gathers what the model says of its pictures and sounds, in a `preprocessor` file or by `rescaling` them.
`made_up` invents feeds for the `inputs`, with `sizes` that the model takes and `values` from their `domains`.
`sharing` gives the same feeds to two graphs. `labels` names the classes that the outputs score.
"""
