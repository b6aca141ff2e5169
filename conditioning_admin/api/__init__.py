"""The JSON API at /api/v1/, through which any bot can use the same memory."""
