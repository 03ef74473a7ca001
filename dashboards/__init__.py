"""Figures, the HTML report and the MLflow UI."""
