"""What stands between a front and a link. `gateway.py` has the list, and says what each is for.

A layer is an `Upstream` that wraps the next. It is made from its `Context`, the side channel that
leads to the agent, and the function that makes the layer below it.
"""
