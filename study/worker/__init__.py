"""What runs on a worker. Nothing here knows Ray, so a job replays the same without it."""
