"""notebook.py CELL... runs them in a Jupyter kernel, and prints each one's messages by type."""

import json
import sys

from jupyter_client import KernelManager

manager = KernelManager(transport="ipc")
manager.start_kernel(stdout=sys.stderr)
try:
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(timeout=300)
    outputs = []
    for cell in sys.argv[1:]:
        messages = []
        client.execute_interactive(cell, output_hook=messages.append, timeout=300)
        outputs.append({message["msg_type"]: message["content"] for message in messages})
    print(json.dumps(outputs))
finally:
    manager.shutdown_kernel(now=True)
