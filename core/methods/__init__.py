"""The methods that predict DVHs and dose from anatomy.

`base` states what a method provides, and `registry` lists them by name.
"""
