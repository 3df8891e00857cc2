"""Decision trees: ID3 and C4.5 (Quinlan, 1986 and 1993)."""
