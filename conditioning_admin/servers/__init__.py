"""A server's own life: setting it up, its switches and capabilities, and erasing what it leaves behind."""
