"""Soft-margin support vector machines."""
