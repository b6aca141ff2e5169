"""Calls to Discord, the pace that they keep, and the names that they bring."""
