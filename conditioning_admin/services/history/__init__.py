"""Keeps past versions of each prompt, and takes a prompt back to one.

`looks` works out what a lineage was at each of our writes, `recording` has `versions` store those that are
news, and `steps` says what happened between two. `upkeep` has the worker's jobs. `going_back` makes the plan.
"""
