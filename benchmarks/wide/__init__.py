"""Every verb through the command line and Python, and each host, on few and many rows of each kind of task.

It needs Node, and what .ci/cpp installs.
"""
