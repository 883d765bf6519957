"""Opening a spec, trying its model, and explaining rows."""
