"""Findings and their fixes, and the summaries behind the list of servers."""
