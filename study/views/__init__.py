"""The views of the records that other tools open: MLflow and Optuna."""
