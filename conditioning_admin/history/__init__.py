"""Past versions of each prompt, the way back to one, and its page."""
