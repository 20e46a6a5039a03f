"""The typed program to a few core forms."""
