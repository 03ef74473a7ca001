"""The `amcstudy` command. Each command imports what it needs, so that all start quickly."""
