"""Methods that match a pair against examples of its relation."""
