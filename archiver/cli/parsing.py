"""How every command reads its command line: what we add to click's own parsing."""

import gc
from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from archiver.archive import Archive


class Invocation:
    """One run of the program: which archive it was given, and that archive once a command asks for it."""

    def __init__(self) -> None:
        self.folder: str | None = None
        self.mongo: str | None = None

    @cached_property
    def archive(self) -> "Archive":
        # Otherwise a tenth of a short command's time goes on looking for garbage among the imported modules.
        gc.disable()
        from archiver.archive import Archive
        from archiver.cli.bar import Bar
        from archiver.workers import tune_process

        gc.freeze()
        gc.enable()
        tune_process()
        bar = Bar()
        click.get_current_context().find_root().call_on_close(bar.close)
        return Archive(self.folder, self.mongo, bar)


def archive_options(*, hidden: bool = False) -> list[click.Parameter]:
    """--dir and --mongo, which may stand before or after the command's name."""

    def remember(context: click.Context, option: click.Parameter, value: str | None) -> None:
        if value == "":  # as from a shell variable that is not set, where the default would be the wrong archive
            raise click.BadParameter("it is empty.")
        if value:
            setattr(context.find_root().ensure_object(Invocation), str(option.name), value)

    described = (
        (["--dir", "folder"], "DIR", "The archive's folder. Default: ARCHIVE_DIR, else ./tweet-archive."),
        (["--mongo"], "URI", "A MongoDB server of your own. Default: ARCHIVE_MONGO_URI, else the embedded server."),
    )
    return [
        click.Option(names, metavar=metavar, help=text, callback=remember, expose_value=False, hidden=hidden)
        for names, metavar, text in described
    ]


_ARCHIVE_OPTIONS = archive_options(hidden=True)


class RepeatedOption(click.BadOptionUsage):
    """An option that takes one value was given several."""


class Command(click.Command):
    """A command that takes --dir and --mongo too, and refuses a repeated option where click would keep the last."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *_ARCHIVE_OPTIONS]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            takes_one_value = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
            if takes_one_value and times > 1 and not ctx.resilient_parsing:
                raise RepeatedOption(option.opts[0], f"{option.opts[0]} can be given only once.", ctx)
        return super().parse_args(ctx, args)


class Group(click.Group):
    """A command with subcommands, which its help lists in the order of their definition."""

    command_class = Command

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *_ARCHIVE_OPTIONS]

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)
