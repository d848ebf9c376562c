"""Holds one module for each command, with its `EXAMPLES`, `add_arguments` and `execute`.

Only the command that runs is imported, so that an agent does not wait for the others.
"""
