"""One module for each runtime. See ../driver.py."""
