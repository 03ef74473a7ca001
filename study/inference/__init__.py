"""Using a study's trained models."""
