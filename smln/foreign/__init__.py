"""Other systems' files, translated to smln programs."""
