"""Turns a protocol and a prediction into objectives for an optimizer.

It also tells what looks out of reach, and takes in the changes that a planner makes.
"""
