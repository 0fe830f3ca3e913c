"""The code that runs in the student's process. It receives inputs, and never expected outputs.

`loader` parses an answer and executes the statements that its tasks depend on. Of this project, a
worker can import this package, its lab's ``exercise/calls.py``, the data loaders and their imports.
`solution_blocker` replaces all other modules.
"""

PACKAGES = ("tp_common", "tp_course", "tp_ranking", "tp_tme8")
LAB_PACKAGES = tuple(name for name in PACKAGES if name not in ("tp_common", "tp_course"))
