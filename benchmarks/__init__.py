"""Measuring the gateway beside its peers. Run it with `python dev.py bench`."""
