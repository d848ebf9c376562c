"""Decides which values are credentials, and finds and masks them. It does no I/O."""
