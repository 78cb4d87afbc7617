"""The engine's side of a button: one client for the shells that run inside RayStation and Eclipse."""
