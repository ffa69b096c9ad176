"""What the workflow's rules run. Not public.

    python -m relay_assay.steps SNAKEMAKE_PID MESSAGES FUNCTION STUDY --NAME VALUE...

Each option is an argument of the function: one of its rule's inputs, outputs or wildcards. Most
jobs only hand these to the warm process, so nothing slow is imported at the top.
"""

import gc
import os
import sys
from contextlib import suppress

from relay_assay import warm
from relay_assay.collect import parent
from relay_assay.errors import AssayError

# What nearly every free step needs.
_COMMON = (
    "relay_assay.analyse.results",
    "relay_assay.campaign.collecting",
    "scipy.stats",
)


def _call(name: str, study: str, options: list[str]) -> None:
    import argparse
    import inspect
    from pathlib import Path
    from typing import get_args, get_origin

    from relay_assay.analyse.flow import resolve
    from relay_assay.campaign.studies import open_study

    function, parser = resolve(name), argparse.ArgumentParser(name, allow_abbrev=False)
    for parameter in list(inspect.signature(function).parameters.values())[1:]:
        kind, several = parameter.annotation, get_origin(parameter.annotation) is list
        parser.add_argument(
            f"--{parameter.name}",
            type=Path if Path in (kind, *get_args(kind)) else str,
            nargs="*" if several else None,
            required=parameter.default is parameter.empty,
            default=argparse.SUPPRESS,
        )
    function(open_study(Path(), study), **vars(parser.parse_args(options)))


def run(arguments: list[str]) -> int:
    messages, function, study, *options = arguments
    if not function.startswith("campaign."):
        os.nice(10)  # a collection may run beside it, and times its replies
    try:
        _call(function, study, options)
    except (AssayError, OSError) as error:
        try:
            # Snakemake's own account of the failure would bury this, so it is shown last.
            with open(messages, "a", encoding="utf-8") as file:  # noqa: PTH123
                print(f"{error}\n", file=file)
        except OSError:
            print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 1
    except (Exception, SystemExit):
        sys.excepthook(*sys.exc_info())
        return 1
    finally:
        with suppress(OSError):
            sys.stdout.flush()
    return 0


def _import_common() -> None:
    from importlib import import_module

    from relay_assay import checks
    from relay_assay.analyse import flow

    for name in _COMMON:
        import_module(name)
    checks.registry()
    for step in flow.STEPS.values():
        flow.code_digest(step.unused_code)
    gc.freeze()


def main(arguments: list[str]) -> int:
    # A job builds millions of objects and few cycles.
    gc.set_threshold(200_000, 50, 100)
    if arguments[0] == "warm":
        # This process ends with Snakemake, and is the parent of the forks that run the steps.
        parent.stop_with(os.getpid())
        warm.serve(int(arguments[1]), _import_common, run)
        return 0
    snakemake_pid, *arguments = arguments
    parent.stop_with(int(snakemake_pid))
    with suppress(KeyboardInterrupt):
        # A step that may spend must get every signal itself, to let the replies in flight arrive.
        code = None if "--cap" in arguments else warm.hand_over(arguments)
        return run(arguments) if code is None else code
    return 1


if __name__ == "__main__":
    os._exit(main(sys.argv[1:]))  # nothing of a job needs tidying
