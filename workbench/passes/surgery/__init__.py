"""Changes that a user asks for by name: `rename`, `replace` and `join`."""
