"""Keeps a summary of each server, for the list of servers, the queue of findings and the navigation's count.

`listing` decides which servers have one, `figures` and `looking` fill it in, and `alerting` announces what is
new in it. They are run by `services/following.py`, when something has changed, and by
`checking`, as time passes.
"""
