"""When a live camera takes a photo, and which leaf it shows."""
