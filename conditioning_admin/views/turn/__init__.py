"""The pages that show a whole turn: the preview and the playground."""
