"""The file and secret rules, applied to whole messages. No I/O.

The gateway, `clean_result` and the SDK middleware all run `Cleaner`.
"""
