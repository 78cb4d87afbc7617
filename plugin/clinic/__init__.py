"""priorplan at a clinic: its installation, and a planner's work on one plan."""
