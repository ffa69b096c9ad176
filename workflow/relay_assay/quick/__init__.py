"""A quick check: a study of one relay and one round, and one verdict on its findings."""
