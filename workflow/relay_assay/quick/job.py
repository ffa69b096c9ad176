"""A quick check in a process of its own, for the MCP server: the collector needs a main thread.

It reads its arguments from its parent, and prints one JSON object. Not public.
"""

import json
import pickle
import sys

from relay_assay.errors import AssayError
from relay_assay.quick.running import run_order

if __name__ == "__main__":
    try:
        result = run_order(*pickle.load(sys.stdin.buffer)).as_json()
    except (AssayError, OSError) as error:
        result = {"verdict": "error", "reason": str(error)}
    json.dump(result, sys.stdout)
