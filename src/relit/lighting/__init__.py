"""Skin reflectance, relighting, shadow removal and grey normalisers."""
