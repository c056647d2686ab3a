"""Smaller or better-scaled problems that have the same solution."""
