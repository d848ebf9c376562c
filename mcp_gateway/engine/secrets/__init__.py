"""The secret rules: which values are credentials, and how to find and mask them. No I/O."""
