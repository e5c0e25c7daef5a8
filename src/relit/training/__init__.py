"""The recipes that make relit's template and networks."""
