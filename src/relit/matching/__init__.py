"""Comparing a photo with an enrolled face.

`engine` is the default matcher, `baselines` and `depth_matchers` are the papers', and `decisions`
turns any matcher's scores into answers. `matchers` names them all. The rest work on plain arrays.
"""
