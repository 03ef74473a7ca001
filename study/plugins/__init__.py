"""Users' own code: finding its files, naming its version, and importing it."""
