"""Methods that learn to walk from the head to the answer."""
