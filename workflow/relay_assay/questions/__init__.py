"""Questions: writing, scoring and selecting them."""
