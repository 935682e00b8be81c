"""Pictures, the explorer and the HTML report. They only show what the other layers have worked out.

Each package imports only those before it here: `model`, `layout` and `stories`, `workspace`, `still`, `explorer`.
The browser's code is in `static`, and `protocol` names all that passes between it and Python.
"""
