"""One reader for each scan format. Each returns `Part`s, which `relit.io.scan` joins."""
