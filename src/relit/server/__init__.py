"""The HTTP service and its web page: admit, parse, call, answer."""
