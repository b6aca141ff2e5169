"""Exports a server's feedback as a file, and imports one."""
