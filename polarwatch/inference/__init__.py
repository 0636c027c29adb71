"""The models, and the backends that run them."""

import os

# ONNX Runtime sends usage reports to its makers, unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
