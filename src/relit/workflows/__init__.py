"""Batches, explaining pictures and the demo."""
