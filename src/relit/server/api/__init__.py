"""Version 1 of the API. Each route's docstring is part of its reference."""
