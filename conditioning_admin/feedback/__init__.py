"""The pages that show a server's feedback, and the changes that a manager makes to it by hand."""
