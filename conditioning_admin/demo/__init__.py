"""A made-up server, for trying the dashboard without a bot."""
