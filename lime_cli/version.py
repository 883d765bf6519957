"""The release. It stands apart from the package, whose other names lead up to the runner."""

__version__ = "0.1.0"
