"""Stands between one agent and its servers. `stack.py` lists the layers, in order."""
