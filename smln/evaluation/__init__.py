"""`smln eval`: how good a program's answers are."""
