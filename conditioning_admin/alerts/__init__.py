"""Alerts to a Discord webhook. A new one is an `Event` in `models.py`, is worded in `wording.py`, and is
queued through `events.py` by the package that notices it.
"""
