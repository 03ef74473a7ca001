"""The Parquet tables: a view of the records. Nothing here imports torch, Ray or MLflow."""
