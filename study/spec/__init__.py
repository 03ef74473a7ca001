"""Reading a study file."""
