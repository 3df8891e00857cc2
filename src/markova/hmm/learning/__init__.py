"""Learning a model from data: the rules of the M-step, EM, starting points and the search among them."""
