"""A study's configuration, and the tables that its authors write."""
