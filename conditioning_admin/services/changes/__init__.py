"""A change is planned, confirmed, written in batches, recorded, and open to undo."""
