"""The store of enrolled people, and enrol, verify and identify on top of it."""
