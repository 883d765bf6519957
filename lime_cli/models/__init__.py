"""Loading models, and scoring rows with them. Nothing above this package knows a model's library."""
