"""Methods that reason over paths of relations."""
