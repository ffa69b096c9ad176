"""Publishing a study as a bundle that others can check. docs/publishing.md describes it."""
