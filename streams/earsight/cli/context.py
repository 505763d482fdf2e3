"""What every command gets from the global options."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import typer

from earsight.settings import Settings

if TYPE_CHECKING:
    from earsight.store.connection import Store


def settings_of(context: typer.Context) -> Settings:
    settings: Settings = context.obj
    return settings


def store_of(context: typer.Context) -> "Store":
    """The namespace, open until the command ends."""
    from earsight.store.connection import open_store

    return context.with_resource(open_store(settings_of(context)))


def command_group(summary: str, *commands: Callable[..., None]) -> typer.Typer:
    group = typer.Typer(help=summary, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    for command in commands:
        group.command()(command)
    return group
