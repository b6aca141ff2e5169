"""Reads. Nothing here writes, or checks access."""
