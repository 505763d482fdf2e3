"""`earsight token create`, `list` and `revoke`."""

from datetime import datetime
from typing import Annotated

import typer
from msgspec.structs import replace

from earsight.cli.context import command_group, store_of
from earsight.cli.output import AsCsv, AsJson, note, show
from earsight.errors import BadInput

app = command_group("Tokens for the gateway.")


@app.command()
def create(
    context: typer.Context,
    listener: Annotated[str | None, typer.Option(metavar="NAME", help="For this listener's players.")] = None,
    worker: Annotated[str | None, typer.Option(metavar="NAME", help="For this worker's tracker.")] = None,
    admin: Annotated[bool, typer.Option("--admin", help="For the requester: reads all, and asserts truth.")] = False,
) -> None:
    """Print a new token. It is never shown again."""
    from earsight.gateway import tokens
    from earsight.gateway.tokens import Role

    if (listener is not None) + (worker is not None) + admin != 1:
        raise BadInput("Give one of --listener NAME, --worker NAME and --admin.")
    role = Role.ADMIN if admin else Role.WORKER if listener is None else Role.LISTENER
    print(tokens.create(store_of(context), role, worker if listener is None else listener)[0])


@app.command("list")
def list_tokens(context: typer.Context, as_csv: AsCsv = False, as_json: AsJson = False) -> None:
    """The tokens, without their secrets."""
    from earsight.gateway import tokens

    rows = tokens.listing(store_of(context))
    if not (as_csv or as_json):
        rows = [replace(row, created_at=f"{datetime.fromtimestamp(row.created_at):%Y-%m-%d %H:%M}") for row in rows]
    show(tokens.Token, rows, as_csv, as_json)


@app.command()
def revoke(
    context: typer.Context,
    token: Annotated[str, typer.Argument(metavar="ID", help="From `token list`; or the token itself.")],
) -> None:
    """Stop a token from working, on open connections too."""
    from earsight.gateway import tokens

    revoked = tokens.revoke(store_of(context), token)
    note(f"Revoked token {revoked.id} ({' '.join(filter(None, (revoked.role, revoked.name)))}).")
