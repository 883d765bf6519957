"""The model's own curves: partial dependence, ICE, what-if and reasons."""
