"""What people touch: the command line, the Python interface, reports and the demo."""

import os

# The extra pyradplan brings a telemetry plug-in for pydantic, which would be handed every record that is validated.
os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "logfire-plugin")
