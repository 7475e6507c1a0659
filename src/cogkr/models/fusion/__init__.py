"""The default model: three families, fused."""
