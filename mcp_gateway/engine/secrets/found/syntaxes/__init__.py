"""Reads each family of syntaxes, and yields the values in it that may be credentials."""
