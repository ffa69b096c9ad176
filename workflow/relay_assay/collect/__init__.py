"""Buying responses and keeping them. Nothing here knows what a check means."""
