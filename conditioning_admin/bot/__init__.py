"""The bot's tables: their models, and the ways to read them."""
