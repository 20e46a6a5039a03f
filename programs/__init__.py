"""Examples that run as shipped."""
