"""Machines as text: Carmel's format, OpenFst's, and diagrams."""
