"""What this copy knows of itself: its secrets, disk, locks, and whether its worker and bot are there."""
