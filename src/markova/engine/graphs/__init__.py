"""Weighted graphs of any shape, cycles included: what automata, lattices and k-best lists rest on.

Weights are logarithms. Nothing here recurses, so a path may be as long as memory allows.
"""
