"""Gestures, tried out or saved, and the preview of the prompt."""
