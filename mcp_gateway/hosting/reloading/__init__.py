"""Keeping an open connection in step with settings that `serve` reloads."""
