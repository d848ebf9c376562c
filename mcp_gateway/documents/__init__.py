"""From a file's bytes to text and images that any model can read.

    worker process:  bytes -> readers/ -> Extract
    this process:    Extract -> masking -> markdown -> parts

Only the worker parses a file, and it is told no secret. Only it imports `readers/`.
"""
