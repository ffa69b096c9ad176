"""Parses flags as the command does, but runs nothing. So these may name real hosts."""

from argparse import ArgumentParser

from relay_assay.commands import check, compare
from relay_assay.commands.check_flags import read_check_options
from relay_assay.quick.from_options import request_from_options
from relay_assay.quick.from_providers import comparison_from_providers


def parser(command=check):
    commands = ArgumentParser().add_subparsers()
    command.register(commands)
    (found,) = commands.choices.values()
    return found


def request_for(*words, url="https://relay.example"):
    args = parser().parse_args([url, "--key-env", "RELAY_KEY", *map(str, words)])
    return request_from_options(read_check_options(args))


def comparison_for(*words):
    args = parser(compare).parse_args([*map(str, words)])
    return comparison_from_providers(args.files, read_check_options(args), args.only)
