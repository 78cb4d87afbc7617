"""A clinic's installation: its folders, its buttons, their self-test, and the harvest of earlier plans.

`site` reads site.yaml, which says where everything lies.
"""
