"""Notices what the bot writes, by polling, since we may add no trigger to its database.

`probing` has the worker's jobs that find new rows, `arrivals` acts on one server's, and `judging` asks the
rules about them. `comparing` finds what a probe cannot, and `notices` passes on which lineages changed.
"""
