"""The checks. Each is one module, with these functions:

    probes(setting: Setting) -> list[Probe]      the requests that it needs from one arm
    judge(data: RoundData) -> Judgement          its findings and tables for one round
    across(tables) -> dict[str, Table]           optional: tables that span the rounds

To add a check, write its module and add its name here.
"""

import importlib
from types import ModuleType

NAMES = (
    "accuracy",
    "dilution",
    "permissions",
    "surplus",
    "balance",
    "content",
    "echo",
    "protocol",
    "parameters",
    "tools",
    "streaming",
    "text",
    "context",
    "cache",
    "metering",
    "speed",
)


def module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")
