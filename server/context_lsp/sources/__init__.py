"""What lies on the user's disk: saved requests, other agents' logs and the workspace."""
