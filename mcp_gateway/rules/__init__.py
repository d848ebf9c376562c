"""What is done to files and secrets, as functions with no I/O."""
