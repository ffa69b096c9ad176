"""From a study's findings and tables to each relay's standing. Pure: no clock, no files."""
