"""`serve`: HTTP+SSE and Streamable HTTP for many clients at once."""
