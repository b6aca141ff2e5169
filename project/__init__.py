"""Django's settings, the configuration that they are read from, and the server."""
