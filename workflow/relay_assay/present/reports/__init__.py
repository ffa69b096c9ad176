"""Two reports for each relay: one to send to its vendor, and a decision card for the buyer."""
