"""Reads and writes the JSON and CSV files, with no database."""
