"""Explainable knowledge-graph reasoning."""
