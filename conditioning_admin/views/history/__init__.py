"""History: the timeline, the prompt at a past time, and going back to it."""
