"""One try at the camera, from its photos or frames to what is compared."""
