"""Windows on a photo, and the maps between their pixels and the photo's."""
