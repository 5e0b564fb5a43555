"""Data sets, models, recipes, export and evaluation. The only part that imports torch."""
