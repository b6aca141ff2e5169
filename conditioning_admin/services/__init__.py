"""Writes. Pages, the API, Django admin and commands all call these."""
