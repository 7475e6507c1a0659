"""Single-step methods: a score function over embeddings."""
