"""Which of a table's headings plays which role."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache


@dataclass(frozen=True)
class Columns:
    """`headings` lists each role's usual headings, best first and written as `key` would give them.

    Every entry of `needs` must be met, by any one of the roles that it separates with `|`.
    """

    headings: Mapping[str, str]
    needs: Sequence[str]

    def match(self, header: Sequence[str]) -> dict[str, int] | None:
        """The position of each role's column, or None if this header lacks one that is needed."""
        at: dict[str, int] = {}
        for keys in (map(key, header), (key(_without_unit(heading)) for heading in header)):
            for position, heading in enumerate(keys):
                at.setdefault(heading, position)
        found: dict[str, int] = {}
        for role, headings in self.headings.items():
            free = [at[name] for name in headings.split() if name in at and at[name] not in found.values()]
            if free:
                found[role] = free[0]
        return found if self.met_by(found) else None

    def met_by(self, roles: Collection[str]) -> bool:
        return all(any(role in roles for role in need.split("|")) for need in self.needs)

    def by_role(self, chosen: Mapping[str, str]) -> dict[str, str]:
        """Lets the user call a role by any of its usual headings: `user` for `listener`."""
        roles = {name: role for role, names in self.headings.items() for name in names.split()}
        return {name if name in self.headings else roles.get(key(name), name): at for name, at in chosen.items()}

    def renamed(self, chosen: Mapping[str, str]) -> "Columns":
        """With the user's own headings, which come first and are all needed."""
        own = {role: key(heading) for role, heading in chosen.items()}
        others = {role: names for role, names in self.headings.items() if role not in own}
        return Columns(own | others, [*self.needs, *own])


@lru_cache(maxsize=4096)
def key(heading: str) -> str:
    """`Artist Name`, `artist_name` and `artistName` are one heading."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def _without_unit(heading: str) -> str:
    return re.split(r"[(\[]", heading, maxsplit=1)[0]
