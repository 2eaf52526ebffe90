"""How long work reports to whoever is watching."""

import logging


class Progress:
    """Logs messages and ignores the rest. The command line's subclass draws a bar."""

    def start(self, activity: str, total: int | None, unit: str = "bytes") -> None:
        """A new stage begins, with this much to do if that is known."""

    def advance(self, amount: int) -> None:
        """That much more of the stage is done. May be called from any thread."""

    def mention(self, message: str) -> None:
        """Something for a user who is watching, and not worth a line in a log or a mail from cron."""

    def say(self, message: str) -> None:
        """Something that the user should know now."""
        logging.getLogger("archiver").warning(message)


LOGGED = Progress()
