"""Mined path rules."""
