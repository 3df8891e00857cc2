"""Arrays in, arrays out: the vector type, the semirings, the recursions and the threads.

docs/architecture.md explains the layout and fixes the notation.
"""
