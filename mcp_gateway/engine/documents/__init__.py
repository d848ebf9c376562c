"""Turns a file's bytes into text and images that any model can read.

    worker process:  bytes -> readers/ -> Extract -> batches
    this process:    each batch -> masking -> markdown -> parts

Only the worker parses a file, and it is told no secret. Only it imports `readers/`. All that it
hands back is bounded, and is worked through in small steps that can be cancelled.

A *member* is a file inside another: an attachment, an archive's entry, an embedded object.
"""
