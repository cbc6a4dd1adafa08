"""The one family of exceptions for users' mistakes: raised where the cause is known, printed in one place."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

from kgmerge_assets.model.secrets import with_variables, without_secrets, without_variables


class KgmergeError(Exception):
    """Something the user can mend. The message names the place and the cause, and says what to do."""

    exit_status = 1

    def __str__(self) -> str:
        # Messages quote what users wrote, and any setting or argument may hold a URL with a password.
        return without_secrets(without_variables(super().__str__()))


class DataError(KgmergeError):
    """An input cannot be used, or a blocking check failed."""


class UsageError(KgmergeError):
    """The command line or the project file is wrong."""

    exit_status = 2


def address(url: str) -> str:
    """What to request for a URL in the settings, which may have `${NAME}` for a variable of the environment."""
    try:
        return with_variables(url)
    except KeyError as error:
        raise UsageError(f"{url}: the environment has no variable {error.args[0]}. Set it, and try again.") from None


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the choice nearest to a misspelt word, or nothing."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), by_lower, n=1)
    return f" Did you mean '{by_lower[nearest[0]]}'?" if nearest else ""


def column_suggestion(name: str, columns: Sequence[str]) -> str:
    """The same for a missing column. If it is one word of the only column, the header was not split."""
    if len(columns) == 1 and name in columns[0].split():
        return ' If spaces separate the cells, set `delimiter: " "`.'
    return suggestion(name, columns)


def combined(errors: Iterable[KgmergeError]) -> KgmergeError:
    """One error that says what each of them says, once."""
    distinct = list({str(error): error for error in errors}.values())
    if len(distinct) == 1:
        return distinct[0]
    kind = UsageError if all(isinstance(error, UsageError) for error in distinct) else DataError
    return kind("\n".join(map(str, distinct)))


@contextmanager
def explained() -> Iterator[None]:
    """Turn the machine's refusals, such as a full disk, into errors that say what to do."""
    import duckdb

    try:
        yield
    except duckdb.OutOfMemoryException as error:
        cause = str(error).splitlines()[0]
        raise DataError(f"{cause}\nRaise `engine.memory_limit`, lower `engine.threads`, or free some disk.") from error
    except (OSError, duckdb.IOException, duckdb.FatalException, duckdb.TransactionException) as error:
        raise DataError(
            f"{error}\nNothing was published. Check the free space and permissions, and try again."
        ) from error


def listed_names(names: Sequence[str]) -> str:
    more = f" and {len(names) - 40} more" if len(names) > 40 else ""
    return (", ".join(name[:60] for name in names[:40]) or "none") + more
