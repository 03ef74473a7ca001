"""Perturbations of received frames that are chosen to mislead a classifier."""
