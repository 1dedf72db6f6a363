"""The Python API: a function for each verb. Each checks its input before it imports anything heavy."""
