"""A user's own table with some cells changed, and all else left as it was."""
