"""What people read. It shows result tables and decides nothing."""
