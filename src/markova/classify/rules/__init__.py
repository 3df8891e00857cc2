"""Ordered rules: decision lists, and transformation lists."""
