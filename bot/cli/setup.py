"""`warpwatch setup`."""

import asyncio
import os
import re
import secrets
import select
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer
from yarl import URL

from bot import settings
from bot.cli import env_file, startup
from bot.cli.exit_codes import CANNOT_RUN
from bot.github import manifest
from bot.github.manifest import NewApp
from bot.http import new_session
from bot.models.config import Mode
from bot.models.errors import UnavailableError
from bot.web.app import listening, local_host
from bot.web.registration import Registration, who_can_sign_in

KEY_VARIABLES = {"GITHUB_PRIVATE_KEY", "GITHUB_PRIVATE_KEY_PATH"}
ANSWER_SECONDS = 20  # A script may have a terminal, and nobody at it.


def command(
    url: Annotated[
        str | None,
        typer.Option(help="The address at which GitHub will reach you. Default: WARPWATCH_URL."),
    ] = None,
    org: Annotated[
        str | None, typer.Option(help="The organisation to own the App. Default: your account.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The App's name, which no other on GitHub may have.")
    ] = None,
    public: Annotated[
        bool, typer.Option("--public", help="Let any account install the App, and sign in.")
    ] = False,
    observe: Annotated[
        bool | None,
        typer.Option(help="Whether to start with WARPWATCH_MODE=observe, which writes nothing."),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the App in the file, and keep a copy.")
    ] = False,
    code: Annotated[
        str | None, typer.Option(help="Finish with the code from the browser's address bar.")
    ] = None,
) -> None:
    """Register the GitHub App in a browser, and write its settings to WARPWATCH_ENV_FILE.

    The page is served on HOST and PORT. For GitHub Enterprise, set GITHUB_API_URL.
    """
    if org is not None and not re.fullmatch(r"[\w-]+", org):
        startup.fail("--org: expected an organisation's login, such as acme", status=CANNOT_RUN)
    if code is not None and not manifest.is_code(code):
        startup.fail("--code: expected only what follows code= in the address", status=CANNOT_RUN)
    known = _settings(url)
    if known.warpwatch_url is None and sys.stdin.isatty():
        known = _settings(typer.prompt("The address at which GitHub will reach Warpwatch"))
    if known.warpwatch_url is None:
        startup.fail("Give --url, the address at which GitHub will reach you.", status=CANNOT_RUN)
    writer = _SettingsWriter(settings.env_file().resolve(), known)
    writer.check(replace=replace)
    if observe is None and code is None and "warpwatch_mode" not in known.model_fields_set:
        observe = _wants_to_observe() or None
    if observe is not None:
        writer = _SettingsWriter(writer.path, known, Mode.OBSERVE if observe else Mode.ACTIVE)
    if code is not None:
        startup.run(writer.finish(code))
        typer.echo(f"\n{who_can_sign_in(org, public=public)}")
        return
    registration = Registration(
        name=name or f"Warpwatch {org or secrets.token_hex(3)}"[: manifest.MAX_NAME_CHARS],
        url=known.warpwatch_url,
        api_url=known.github_api_url,
        org=org,
        public=public,
        finish=writer.finish,
    )
    startup.run(_serve(registration, known))


def _settings(url: str | None) -> settings.SetupSettings:
    given = {"warpwatch_url": url} if url else {}
    try:
        return settings.load(settings.SetupSettings, file=True, **given)
    except settings.SettingsError as error:
        startup.fail(str(error), status=CANNOT_RUN)


def _wants_to_observe() -> bool:
    """Ask a person at a terminal. No answer means no."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return False
    question = "Start in observe mode, which writes nothing until you turn it off?"
    typer.echo(f"{question} [y/N, no after {ANSWER_SECONDS} s]: ", nl=False)
    answered, _, _ = select.select([sys.stdin], [], [], ANSWER_SECONDS)
    answer = sys.stdin.readline() if answered else ""
    typer.echo()
    return answer.strip().lower() in ("y", "yes")


async def _serve(registration: Registration, known: settings.SetupSettings) -> None:
    async with listening(registration.application(), known.host, known.port) as address:
        root = URL(address).with_host(local_host(known.host)).with_path("/")
        page = root.with_query(state=registration.state)
        typer.echo(
            f"Open this link in a browser where you are signed in to GitHub:\n\n    {page}\n\n"
            "If the browser is on another machine, first run this there:\n\n"
            f"    ssh -N -L {page.port}:{page.host_subcomponent}:{page.port} THIS-MACHINE\n"
        )
        typer.echo(who_can_sign_in(registration.org, public=registration.public))
        await registration.done.wait()


@dataclass(frozen=True)
class _SettingsWriter:
    """Saves the new App's settings, so that neither the old key nor the new one can be lost."""

    path: Path
    known: settings.SetupSettings
    mode: Mode | None = None
    """The `WARPWATCH_MODE` to write, or None to leave that as it is."""

    def check(self, *, replace: bool) -> None:
        """Exit if the settings could not be saved. Call this before the App is registered."""
        try:
            has_key = KEY_VARIABLES & env_file.names_set(env_file.read(self.path))
            tempfile.TemporaryFile(dir=self.path.parent).close()  # Proves that it is writable.
        except OSError as error:
            startup.fail(f"{self.path} cannot be written: {error.strerror}", status=CANNOT_RUN)
        if has_key and not replace:
            startup.fail(
                f"{self.path} already holds an App's key. `warpwatch doctor` checks that App.\n"
                "To register another, add --replace, or name a new file in WARPWATCH_ENV_FILE.",
                status=CANNOT_RUN,
            )

    async def finish(self, code: str) -> NewApp:
        try:
            async with new_session(self.known) as session:
                app = await manifest.convert(session, self.known.github_api_url, code)
        except UnavailableError:
            typer.echo(
                "The App exists, but its key could not be fetched. GitHub keeps it for an hour.\n"
                "Mend the connection (behind a proxy, set HTTPS_PROXY), and run:\n\n"
                f"    warpwatch setup --url {self.known.warpwatch_url} --code {code}\n",
                err=True,
            )
            raise
        values = self._values(app)
        await asyncio.to_thread(self._save, values)
        for name, value in values.items():
            if value and os.environ.get(name, "").rstrip("/") not in ("", value):
                typer.echo(f"Unset {name}: the environment wins over the file.", err=True)
        if (self.mode or self.known.warpwatch_mode) is Mode.OBSERVE:
            typer.echo("It will write nothing until you remove WARPWATCH_MODE and restart it.")
        else:
            typer.echo("To watch it before it writes anything, add WARPWATCH_MODE=observe there.")
        typer.echo(
            "\nNext:\n"
            "  1. Start it:    warpwatch serve\n"
            f"  2. Install it:  {app.html_url}/installations/new\n"
            "  3. Check it:    warpwatch doctor"
        )
        return app

    def _values(self, app: NewApp) -> dict[str, str | None]:
        return {
            "GITHUB_API_URL": self.known.github_api_url,
            "GITHUB_APP_ID": str(app.id),
            "GITHUB_PRIVATE_KEY": app.pem,
            "GITHUB_PRIVATE_KEY_PATH": None,
            "GITHUB_WEBHOOK_SECRET": app.webhook_secret,
            "GITHUB_CLIENT_ID": app.client_id,
            "GITHUB_CLIENT_SECRET": app.client_secret,
            "WARPWATCH_URL": self.known.warpwatch_url,
            **({"WARPWATCH_MODE": str(self.mode)} if self.mode else {}),
        }

    def _save(self, values: dict[str, str | None]) -> None:
        try:
            old = env_file.read(self.path)
            # A later, empty line can hide a key from `names_set`, and it would be lost for good.
            if KEY_VARIABLES & env_file.names_set(old) or "PRIVATE KEY-----" in old:
                prefix = f"{self.path.name}.old-"
                copy = env_file.write_new(old, prefix=prefix, folder=self.path.parent)
                typer.echo(f"The former App's settings are kept in {copy}.")
            env_file.update(self.path, values)
            typer.echo(f"The App's settings are in {self.path}, which only its owner can read.")
        except (OSError, UnicodeDecodeError) as error:
            typer.echo(f"{self.path} could not be written: {error}", err=True)
            _save_elsewhere(env_file.lines(values))


def _save_elsewhere(text: str) -> None:
    """Save the settings to a temporary file or print them, since GitHub shows the key only once."""
    try:
        spare = env_file.write_new(text, prefix="warpwatch-env-")
    except OSError:
        typer.echo(f"No file can be written. Copy these secrets into that one:\n\n{text}", err=True)
    else:
        typer.echo(f"The App's settings are in {spare}. Move them to that file.", err=True)
