"""A server that must be told to end, and then needs a moment to write the file that it is given."""

import signal
import sys
import time
from pathlib import Path

signals = []
signal.signal(signal.SIGTERM, lambda *_: signals.append("SIGTERM"))
print("waiting to be told", file=sys.stderr, flush=True)
while not signals:
    time.sleep(0.01)
time.sleep(0.1)  # The work that a kill would cut short.
Path(sys.argv[1]).write_text(" ".join(signals))
