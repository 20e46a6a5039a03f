"""MAP by integer programming on HiGHS."""
