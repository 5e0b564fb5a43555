"""Start the stack, and stop it and delete its data on Ctrl-C."""

import signal
from contextlib import suppress

from .installations import Stack

signal.signal(signal.SIGTERM, signal.default_int_handler)
with suppress(KeyboardInterrupt), Stack() as stack:
    print(f"Gateway:   {stack.url}\nAdmin key: {stack.admin_key}\nLogs:      {stack.folder}")
    print("Ctrl-C stops it and deletes its data.", flush=True)
    signal.pause()
