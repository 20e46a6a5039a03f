"""Program text to a tree that keeps spans and comments."""
