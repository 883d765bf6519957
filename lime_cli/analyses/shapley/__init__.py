"""Shapley shares of each score, and the reasons that follow from them."""
