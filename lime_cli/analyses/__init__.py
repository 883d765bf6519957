"""What can be asked of a model. Each folder holds one kind of analysis, and `selection` lists them."""
