"""Applies the file and secret rules to whole messages. It does no I/O."""
