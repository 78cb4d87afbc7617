"""Turns what a user names into objects: cases, choices, protocols, tables and engines.

It only reads.
"""
