"""Reasoners over a cognitive graph: a small subgraph grown for each query."""
