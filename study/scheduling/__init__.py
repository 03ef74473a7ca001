"""Which job is next, and what each report does to the records."""
