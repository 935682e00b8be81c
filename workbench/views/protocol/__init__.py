"""Everything that passes between Python and the browser, as JSON.

`static/protocol.d.ts` says the same to the JavaScript's type checker; `make protocol` writes it from these modules.
An *item* is the number of a node or a group within a diagram, and a diagram goes by its key.
"""
