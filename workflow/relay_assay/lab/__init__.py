"""A simulated relay market. It shares no parsing or pricing code with the client."""
