"""The RayStation double. Capitalised members of its classes are the API; a script can reach no others."""
