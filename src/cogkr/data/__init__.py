"""Readers, writers, splitting and named benchmarks. No torch."""
