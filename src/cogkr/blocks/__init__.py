"""Parts that several method families share."""
