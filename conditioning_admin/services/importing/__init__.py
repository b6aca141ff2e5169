"""Turns a file into a plan of new rows."""
