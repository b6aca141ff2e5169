"""Every write is a change: planned, reviewed, applied in batches, recorded, and open to undo."""
