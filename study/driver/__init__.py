"""The process that runs a study: it plans, starts the workers and keeps the views current."""
