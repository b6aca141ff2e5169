"""Keeps past versions of each prompt, and takes a prompt back to one.

`recording` decides when to look, `versions` stores what it finds, and `steps` works out what happened
between two versions. `upkeep` has the worker's jobs. `going_back` makes the plan, with the rows that
`restoring` finds.
"""
