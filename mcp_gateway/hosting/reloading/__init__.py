"""Keeps an open connection in step with the settings that `serve` reloads."""
