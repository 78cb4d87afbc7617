"""Plans a case again and again: further rounds, studies of rival objectives, and Pareto plans.

It drives any planning system through `workflow`.
"""
