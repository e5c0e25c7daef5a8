"""Photos, scans, depth maps and lists in; one set of conventions out."""
