"""Scores against labels, with researchers' plots and tables."""
