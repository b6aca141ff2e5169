"""Background work: `jobs.py` lists it, and `loop.py` runs it in the one process that holds the lease."""
