"""Looking up what the names in a query and its filter stand for: accounts, links to posts, datasets and labels.

`listed` and `lookup` are imported only where they are needed, since they bring the file readers with them.
"""

from dataclasses import replace

from archiver.errors import UsageError, unknown
from archiver.post import Json
from archiver.query import grouping, renames
from archiver.query.aggregation import Aggregation
from archiver.query.engines.mongo import MongoEngine
from archiver.query.filter import checks, patterns
from archiver.query.filter.tree import All, Either, IsNull, Match, Named, Node, Not, OneOf, Pattern, all_of, equals
from archiver.stores import Stores

_ACCOUNT_FIELDS = {"to": "reply_to_author", "retweets_of": "retweet_of_author"}
_LINKS_IN_A_THREAD = ("_id", "reply_to_id", "conversation_id")


def resolve(stores: Stores, aggregation: Aggregation) -> Aggregation:
    """The same query in terms of the posts' fields. Raises UsageError for a name that the archive does not know."""
    resolver, values = _Resolver(stores), dict(aggregation.values)
    terms = list(map(resolver.term, aggregation.scope.terms))
    for name, parameter in aggregation.query.parameters.items():
        if parameter.get("names") == "thread":
            values[name] = resolver.post_in_thread(values[name])
        elif parameter.get("names") == "author":
            terms.append(resolver.held_author(values[name]))
        elif parameter.get("names") == "label" and values[name] is not None:
            values[name] = resolver.label_name(values[name])
        elif parameter.get("names") == "coder" and values[name] is not None:
            values[name] = resolver.coder(values[name])
    if aggregation.filter.has_lists:
        from archiver.query import listed

        for given, look_up in ((aggregation.filter.ids, listed.posts), (aggregation.filter.authors, listed.authors)):
            if given is not None:
                term, remark = look_up(stores, given)
                terms.append(term)
                resolver.remarks.append(remark)
    if label := grouping.label_in(aggregation.split_by):
        values["by"] = f"label:{resolver.label_name(label)}"
    if aggregation.query.collection == "notices":
        for term in terms:
            checks.fields_of_notices(term.condition if isinstance(term, Match) else {})
    remarks = tuple(dict.fromkeys([*aggregation.remarks, *resolver.remarks]))
    chosen = replace(aggregation.filter, ids=None, authors=None)  # they are in the scope now
    return replace(aggregation, filter=chosen, scope=all_of(*terms), values=values, remarks=remarks)


class _Resolver:
    def __init__(self, stores: Stores) -> None:
        self._raw, self._db = stores.raw, stores.database()
        self._posts = self._db["all_posts"]
        self.remarks: list[str] = []

    def term(self, node: Node) -> Node:
        match node:
            case All(terms) | Either(terms):
                return type(node)(tuple(map(self.term, terms)))
            case Not(term):
                return Not(self.term(term))
            case Named("from", name):
                return self._author(name)
            case Named("to" | "retweets_of" as operator):
                return self._linked_account(node, _ACCOUNT_FIELDS[operator])
            case Named("id" | "conversation_id" as operator, link):
                return equals("_id" if operator == "id" else operator, self._post_id(link))
            case Named("in", name):
                return self._dataset(name)
            case Named("label", label):
                return self._label(label)
        return node

    def held_author(self, name_or_link: str) -> Node:
        from archiver.query import lookup

        return self._author(lookup.handle_in(name_or_link), must_be_held=True)

    def _author(self, name: str, *, must_be_held: bool = False) -> Node:
        accounts = self._accounts(name)
        if not accounts.ids and not accounts.named_handles:
            absence = f"The archive holds no post by {name!r}."
            if must_be_held:
                raise UsageError(f"{absence} `archive query accounts` lists the accounts.")
            self.remarks.append(absence)
            return equals("_author", name.lower())  # a printed pipeline may be run once there are some
        return accounts.as_authors

    def post_in_thread(self, id_or_link: str) -> str:
        """The post's id. The post itself need not be held, as long as some of its thread is."""
        from archiver.query import lookup

        found = lookup.find(self._db, id_or_link)
        post_id = str(found["_id"]) if found else lookup.id_in(id_or_link)
        if not self._posts.find_one({"$or": [{field: post_id} for field in _LINKS_IN_A_THREAD]}):
            raise UsageError(str(lookup.not_held(self._db, post_id)))
        return post_id

    def label_name(self, name: str) -> str:
        """The label's name as the archive spells it."""
        if not (post := self._first_with(grouping.with_label(name))):
            raise _unknown("label", name, {label.partition("=")[0] for label in self._labels()}, "archive label add")
        names = (label.partition("=")[0] for label in post["labels"])
        return next((each for each in names if each.lower() == name.lower()), name)

    def coder(self, name: str) -> str:
        """As the archive spells it, which is in lower case."""
        known, coder = self._db["codings"].distinct("coder"), " ".join(name.lower().split())
        if coder not in known:
            raise _unknown("coder", name, set(known) - {""}, "archive label add NAME --coder CODER")
        return coder

    def _linked_account(self, term: Named, field: str) -> Node:
        """The test for `to:` or `retweets_of:`. The account's other handles count only in posts that lack its id."""
        accounts = self._accounts(term.value)
        ids, handles = accounts.ids, sorted(accounts.other_handles)
        by_handle = (all_of(IsNull(f"_{field}_id"), Pattern(field, patterns.whole(handle))) for handle in handles)
        return Either((term.as_written, OneOf(f"_{field}_id", ids), *by_handle))

    def _accounts(self, name: str) -> renames.Accounts:
        """The accounts that a handle or an id names. It says if there are several, or if one has had other handles."""
        handle = name.lower()
        accounts = renames.follow(MongoEngine(self._db), {name, handle})
        ids = accounts.ids
        others = {key: sorted(accounts.handles_by_id[key] - {handle}) for key in ids}
        if len(ids) > 1:
            shown = ", ".join(f"{key} (also {_with_at(had)})" if had else key for key, had in others.items())
            self.remarks.append(
                f"{len(ids)} accounts have had the handle @{name}, and all are meant. For one, give its id: {shown}."
            )
        elif ids and accounts.named_handles and others[ids[0]]:
            self.remarks.append(f"@{name} is followed through its other handles: {_with_at(others[ids[0]])}.")
        return accounts

    def _post_id(self, link: str) -> str:
        """Only a link to Bluesky or Mastodon has to be looked up."""
        from archiver.query import lookup

        found = lookup.find(self._db, link) if ":" in link else None
        return str(found["_id"]) if found else link

    def _dataset(self, name: str) -> Node:
        known = self._raw.catalog().datasets()
        if not (names := [name] if name in known else [each for each in known if each.lower() == name.lower()]):
            raise _unknown("dataset", name, set(known), "archive import FILE --as NAME")
        return OneOf("datasets", tuple(names))

    def _label(self, label: str) -> Node:
        name, has_value, value = (part.strip() for part in label.partition("="))
        name = self.label_name(name)
        if not has_value:
            return grouping.with_label(name)
        with_value = Pattern("labels", patterns.whole(f"{name}={value}"))
        if not self._first_with(with_value):
            values = (each.removeprefix(f"{name}=") for each in self._labels() if each.startswith(f"{name}="))
            raise unknown(f"post whose label {name} is", value, values)
        return with_value

    def _first_with(self, label: Pattern) -> Json | None:
        """The bound lets MongoDB use the index, which has only the posts with labels."""
        return self._posts.find_one({"labels": {"$gt": "", "$regex": label.regex, "$options": "i"}})

    def _labels(self) -> list[str]:
        return self._posts.distinct("labels", {"labels": {"$gt": ""}})


def _with_at(handles: list[str]) -> str:
    return ", ".join(f"@{handle}" for handle in handles)


def _unknown(what: str, name: str, known: set[str], command: str) -> UsageError:
    none_yet = UsageError(f"There is no {what} {name!r}: the archive has none. Make one with `{command}`.")
    return unknown(what, name, known) if known else none_yet
