"""The fault matrix: every runtime through every fault, judged by the model's log alone.

faults.py is the table, oracle.py the judge, and driver.py says how to add a runtime.
"""
