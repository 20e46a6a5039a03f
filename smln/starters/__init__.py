"""Programs that smln writes for a user to start from."""
