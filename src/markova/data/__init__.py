"""Tables and text in, sequences out."""
