"""Which method suits a set of photos, and each paper's own study on them."""
