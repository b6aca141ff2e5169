"""Every write to the bot's feedback: its plan, its record in the activity log, its pins and its undo."""
