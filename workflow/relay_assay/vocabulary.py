"""Names that config and flags share. `assay --help` reads this, so it imports no library."""

from typing import Literal

TextProtocol = Literal["chat", "responses", "messages", "gemini"]
VideoProtocol = Literal["ark", "dashscope", "minimax", "videos"]
Protocol = Literal[TextProtocol, VideoProtocol]
Need = Literal["inference_geo", "service_tier", "temperature", "effort", "stop"]

# The environment variable with the URL to which alerts are sent. It is as secret as a key.
NOTIFY_VARIABLE = "ASSAY_NOTIFY"
