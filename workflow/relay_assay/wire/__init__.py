"""The API protocols."""
