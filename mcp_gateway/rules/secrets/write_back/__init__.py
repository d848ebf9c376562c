"""What becomes of a mask that an agent sends back, so that the real value survives.

memory    what one client was shown: real values, and marks, which hold none
sites     how a mask stands in a text: its name, and what is round it
places    whether two calls are about the same file or record
decision  the table: restore, pass or refuse
"""
