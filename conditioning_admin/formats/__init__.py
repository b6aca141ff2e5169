"""The JSON and CSV files that carry conditioning in and out. Imports no Django."""
