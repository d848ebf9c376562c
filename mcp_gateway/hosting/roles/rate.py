"""Counting a caller's calls, in the store that every replica shares."""

import math
import time

from mcp_gateway.core.errors import LimitExceededError
from mcp_gateway.proxy.store import Store

_MINUTE = 60


async def count_call(store: Store, caller: str, limit: int) -> None:
    """A caller's minute begins with its first call."""
    count_key, end_key = f"calls:{caller}", f"calls-end:{caller}"
    count = await store.count(count_key, _MINUTE)
    if count == 1:
        await store.put({end_key: b"%f" % (time.time() + _MINUTE)}, _MINUTE)
    if count <= limit:
        return
    ends = (await store.get([end_key])).get(end_key)
    left = _MINUTE if ends is None else float(ends) - time.time()
    seconds = min(max(math.ceil(left), 1), _MINUTE)  # Another replica's clock may be off.
    error = LimitExceededError(
        f"Your roles allow {limit} calls a minute (calls_per_minute). "
        f"The call was not run: try again in {seconds} s."
    )
    error.data = {"retryAfterSeconds": seconds}
    raise error
