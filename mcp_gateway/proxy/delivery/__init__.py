"""Has the engine present each result to an agent that it knows.

`layer.py` is all that is loaded for an agent that gets files as they are. `converting.py` passes on
plain calls, and loads `engine_calls.py`, and with it the converters, for the first that is not.
"""
