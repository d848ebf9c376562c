"""Applies the file and secret rules to whole messages. It does no I/O.

The gateway, `clean_result` and the SDK middleware all run `Cleaner`.
"""
