"""Emission families, one to a file. `base.Emissions` says what each must supply."""
