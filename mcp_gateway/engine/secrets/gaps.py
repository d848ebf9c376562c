"""Defines what terminals, loggers and editors put inside a word without changing how it reads.

The patterns are over UTF-8 bytes, and mean the same to RE2 and to `re`.
"""

COLOUR = r"(?:\x1b|\\(?:u001[bB]|x1[bB]|033))\[[0-9;]*[mK]"
# Zero-width spaces and joiners, direction marks, a byte order mark and a soft hyphen.
_ZERO_WIDTH = r"\xe2\x80[\x8b-\x8f]|\xe2\x81\xa0|\xef\xbb\xbf|\xc2\xad|\\u200[b-fB-F]"
UNSEEN = f"(?:{COLOUR}|{_ZERO_WIDTH})"
# With the padding and indentation of a wrapped line, and the backslash of a continued one.
LINE_BREAK = r"(?: *\\?\r?\n|(?:\\r)?\\n)[ \t]*"
GAP = f"(?:{UNSEEN}|{LINE_BREAK})*"
