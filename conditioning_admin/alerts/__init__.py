"""Alerts to a Discord webhook. A new one is queued in `events.py` and worded in `wording.py`."""
