"""What keeps a prompt as its managers want it: pins and rules. Pure functions, with no Django."""
