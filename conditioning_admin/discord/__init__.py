"""The only code that calls Discord. It keeps no state: callers store answers and waits."""
