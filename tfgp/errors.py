"""How the package tells users about their input and their fits."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from tfgp.wording import listed


class InputError(ValueError):
    """A mistake that the user can mend. The message names the cause and the cure."""


class FitWarning(UserWarning):
    """Something that the user should know before trusting a result."""


def unknown_name(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among `known`, with the nearest match if there is one."""
    by_lower_case = {str(item).lower(): str(item) for item in known}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    if nearest:
        return InputError(f"Unknown {kind} {name!r}. Did you mean {by_lower_case[nearest[0]]!r}?")
    return InputError(f"Unknown {kind} {name!r}. Choose from: {listed(by_lower_case.values(), 12)}.")


def known_names(kind: str, names: str | Iterable[object], known: Collection[str]) -> list[str]:
    """One name or several, as a list without repeats. Each must be among `known`."""
    wanted = list(dict.fromkeys([names] if isinstance(names, str) else map(str, names)))
    for name in wanted:
        if name not in known:
            raise unknown_name(kind, name, known)
    return wanted
