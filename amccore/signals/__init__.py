"""Simulated radio frames. Nothing here imports torch."""
