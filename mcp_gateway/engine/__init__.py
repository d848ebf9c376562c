"""Masks and restores secrets, and names, converts and presents files. It has no event loop.

`engine.py` is the way in. The folders do the work:

    cleaning/    one walk over a message, which applies `secrets/` and `files/` to it
    secrets/     finds secrets in text, and masks them
    files/       works out a file's type, its name and its URI
    write_back/  decides what becomes of a mask that the agent sends back
    documents/   converts a file to text and images, in a worker process
    presenting/  chooses what an agent is shown of a result and its files
"""
