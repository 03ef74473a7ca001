"""What the operating system and the installation provide: files, signals, limits and versions."""
