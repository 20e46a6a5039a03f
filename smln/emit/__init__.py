"""Each stage of the compiler as text, for `smln compile --emit` and the golden tests."""
