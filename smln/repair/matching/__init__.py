"""Finding the rows that resemble one another, and judging which of them are one thing."""
