"""Similarities, descriptors, score normalisation, fusion and thresholds."""
