from django.dispatch import Signal

change_starting = Signal()
"""Sent with `change`, which is not saved yet, and `persona_names`, before it writes anything."""

change_written = Signal()
"""Sent with `change` once it has written all that it will, also when it stopped part-way."""
