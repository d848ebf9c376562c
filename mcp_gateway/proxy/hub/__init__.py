"""Makes many servers one. A server that is down or slow costs only its own part."""
