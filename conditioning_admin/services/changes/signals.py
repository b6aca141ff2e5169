from django.dispatch import Signal

change_written = Signal()
"""Sent with `change` once it has written all that it will, also when it stopped part-way."""
