"""Statistics over seeds. Nothing here imports torch, Ray or MLflow."""
