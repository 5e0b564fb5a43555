"""What people say of a pack's findings. It is kept beside them, and reports prefer it."""
