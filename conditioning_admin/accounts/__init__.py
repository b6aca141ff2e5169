"""Accounts and signing in, and the grants, invitations and API keys that give access to a server."""
