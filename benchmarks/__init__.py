"""Speed and fault runs. They are commands of their own, never timed tests."""
