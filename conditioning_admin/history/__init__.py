"""Past versions of each prompt, the way back to one, and the pages of the timeline and the activity log."""
