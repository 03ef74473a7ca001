"""Trying code on a few frames, before a study relies on it."""
