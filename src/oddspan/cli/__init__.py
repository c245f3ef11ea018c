"""The command line: thin commands over the API. Nothing heavy is imported until one runs."""

from oddspan.cli.app import main

__all__ = ["main"]
