"""Reading photos, the quality gate, and leaf and lesion masks."""
