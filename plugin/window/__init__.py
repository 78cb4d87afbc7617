"""The planner's window. It shows a `State`, and leaves every decision to `clinic.sitting`."""
