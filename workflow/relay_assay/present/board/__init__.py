"""One static page for a study."""
