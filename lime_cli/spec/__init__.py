"""The spec: every option once, and reading it with line numbers."""
