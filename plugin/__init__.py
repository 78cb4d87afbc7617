"""What people touch: the command line, the Python interface, the window, reports and the demo.

It does no dosimetry. `api`, `cli` and `button` are the three ways in.
"""

import os

# The extra pyradplan brings a telemetry plug-in for pydantic, which would be handed every record that is validated.
os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "logfire-plugin")
