"""The `stepclock` command."""

import sys
from importlib import import_module
from typing import Any, cast

import click

from stepclock.attribute.registry import BY_NAME
from stepclock.base.errors import StepclockError
from stepclock.base.stopping import unwinding_on_signals
from stepclock.base.version import __version__
from stepclock.cli.overhead import collecting_rarely, sharing_arenas, taking_short_turns, without_blas_threads
from stepclock.cli.streams import checked_streams
from stepclock.render.text import printable

# Beside the reports of the registry: the module that holds each of the other commands as `command`.
_OTHERS = {"record": "collect.record_command", "collect": "collect.command", "plan": "planner.command"}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*BY_NAME, *_OTHERS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in BY_NAME:
            return cast(click.Command, BY_NAME[cmd_name].load("command", cmd_name))
        return import_module(f"stepclock.{_OTHERS[cmd_name]}").command if cmd_name in _OTHERS else None

    def main(self, *args: Any, **kwargs: Any) -> Any:
        with checked_streams():
            return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()  # while a failure can still set the exit status
            return result
        except StepclockError as error:
            raise click.ClickException(printable(str(error))) from error


def _show_version(ctx: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        from stepclock.ingest.formats.kineto import has_scanner

        scanner = "with the scanner" if has_scanner() else "without the scanner, which needs a C compiler to install"
        click.echo(f"{ctx.info_name}, version {__version__}, {scanner}")
        ctx.exit()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version and exit.",
)
@click.option("--local_rank", hidden=True, expose_value=False)  # the deepspeed launcher puts it first
@click.pass_context
def main(ctx: click.Context) -> None:
    """Where each step's wall clock goes, from torch.profiler traces."""
    # A rank that waits in a collective runs no handler, and `record` hands signals on to its job.
    if ctx.invoked_subcommand not in ("collect", "record"):
        ctx.with_resource(unwinding_on_signals())
        ctx.with_resource(collecting_rarely())
        ctx.with_resource(without_blas_threads())
        ctx.with_resource(sharing_arenas())
        ctx.with_resource(taking_short_turns())
