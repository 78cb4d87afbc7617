"""A plan as any planning system hands it over: structures, beams, prescription and objectives.

`planning_system` states what an adapter has to provide.
"""
