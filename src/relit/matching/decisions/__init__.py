"""From scores to answers, at a stated rate of false matches."""
