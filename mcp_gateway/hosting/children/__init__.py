"""Runs fewer child processes than one for each session and server."""
