"""Who may see or change which server: grants, keys, Discord's word, and the author of a change."""
