"""Asks a chat model: what the bot answers with a change to its prompt, and how lessons might be tidied."""
