"""Traces of the calls that pass, with serve.traces."""
