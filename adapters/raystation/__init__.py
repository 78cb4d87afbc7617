"""RayStation: its objectives, and the shell that runs inside it."""
