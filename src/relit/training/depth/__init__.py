"""The networks that turn a photo into depth and match the two (thesis, chapter 4)."""
