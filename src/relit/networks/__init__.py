"""Model files and inference: detectors, landmarks, the embedding and restoration."""
