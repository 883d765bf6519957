"""Reading queries and reference data, and what the reference data says about each input."""
