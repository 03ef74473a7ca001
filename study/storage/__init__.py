"""A study's folder, and the plan and the records in it."""
