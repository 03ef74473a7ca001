"""Recorded learning curves, on which a search policy can be replayed in seconds."""
