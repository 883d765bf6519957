"""From each library's object to a Model: how it predicts, and which columns and levels it takes."""
