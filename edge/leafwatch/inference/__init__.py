"""The pipeline from photo to diagnosis, and the model file."""
