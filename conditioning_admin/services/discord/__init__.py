"""Calls to Discord, with the waits and caches that keep them few."""
