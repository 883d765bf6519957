"""The summary of a batch: each chunk is digested where it was explained, and the digests are gathered."""
