"""The gauge: it finds leaves and measures their lesions, and knows no crop and no disease."""
