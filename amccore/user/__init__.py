"""Users' own functions and classes, as components."""
