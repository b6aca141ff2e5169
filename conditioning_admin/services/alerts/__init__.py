"""Alerts in Discord: `events` fills the outbox, `sending` empties it, and `setup` says where it goes."""
