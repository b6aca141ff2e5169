"""Django's PostgreSQL backend, as a guest in the bot's database."""
