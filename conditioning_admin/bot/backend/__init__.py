"""The database backend for an attached bot's PostgreSQL."""
