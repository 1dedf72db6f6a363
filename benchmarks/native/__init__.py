"""What the C++ host and the phone file add to the bare graph's time, for a classifier on one thread.

It needs what `make test` and .ci/cpp install.
"""
