"""A calling bot's gestures. They are ordinary rows, not changes, so the activity log has none of them."""
