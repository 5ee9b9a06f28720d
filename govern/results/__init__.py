"""Stored results: their format, their folder, and which of them count for a point."""
