"""What deserves a manager's attention, as pure functions on groups. Nothing here imports Django."""
