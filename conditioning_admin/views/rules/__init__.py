"""The Rules page: `page` shows it, `editor` is its form, and `changes` has what its buttons post to."""
