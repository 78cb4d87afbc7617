"""The record of who applied, optimized, checked or undid what.

An installation keeps it, and only ever adds to it.
"""
