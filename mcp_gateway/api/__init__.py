"""Offers the engine to other programs: as a function, as middleware, and for providers' APIs."""
