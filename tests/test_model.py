"""Any sequence of imports, deletions, labels, removals, erasures and rebuilds, beside a plain model of the result."""

from typing import NamedTuple

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from tests.support.engines import agreed
from tests.support.invented import WHEN_MS, delete, post_id, quote, retweet, save, stored_bytes, tweet

ORIGINALS = range(4)
# No step touches these. With so many more posts, the mirror is kept up to date, and not made again each time.
BYSTANDERS = {post_id(number): tweet(number) for number in range(100, 200)}
# A message: what it is, the original that it is or embeds, when it was captured, and the likes that it saw.
messages = st.tuples(
    st.sampled_from(["post", "retweet", "quote"]), st.sampled_from(ORIGINALS), st.integers(1, 4), st.integers(0, 5)
)
names = st.sampled_from("abc")
datasets = st.sampled_from([None, "floods", "fires"])


class Import(NamedTuple):
    name: str
    dataset: str | None
    messages: tuple = ()
    deleted: tuple = ()


def number_of(kind, original):
    return original + {"post": 0, "retweet": 10, "quote": 20}[kind]


def record(kind, original, at, likes):
    inner = tweet(original, f"secret-{original}", favorite_count=likes)
    outer = inner if kind == "post" else {"retweet": retweet, "quote": quote}[kind](number_of(kind, original), inner)
    return outer | {"timestamp_ms": str(WHEN_MS + at)}


@pytest.mark.heavy
def test_the_archive_follows_the_model(new_archive, tmp_path):
    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.archive, self.imports, self.erased = new_archive(), [], set()
            self.values = {}  # by post and coder
            self.archive.import_files(save(tmp_path / "bystanders", *BYSTANDERS.values()))

        @rule(name=names, dataset=datasets, batch=st.lists(messages, min_size=1, max_size=4))
        def import_(self, name, dataset, batch):
            self.archive.import_files(save(tmp_path / name, *(record(*message) for message in batch)), dataset=dataset)
            self.imports.append(Import(name, dataset, messages=tuple(batch)))

        @rule(name=names, dataset=datasets, number=st.sampled_from([*ORIGINALS, 10, 20]))
        def delete(self, name, dataset, number):
            self.archive.import_files(save(tmp_path / name, delete(number)), dataset=dataset)
            self.imports.append(Import(name, dataset, deleted=(number,)))

        @precondition(lambda self: self.imports)
        @rule(data=st.data(), by_dataset=st.booleans())
        def remove(self, data, by_dataset):
            chosen = data.draw(st.sampled_from(self.imports))
            if by_dataset and chosen.dataset:
                self.archive.remove(dataset=chosen.dataset)
                self.imports = [each for each in self.imports if each.dataset != chosen.dataset]
            else:
                self.archive.remove(chosen.name)
                self.imports = [each for each in self.imports if each.name != chosen.name]

        @precondition(lambda self: self.expected())
        @rule(data=st.data(), coder=st.sampled_from(["ann", "bo"]), value=st.sampled_from(["for", "against"]))
        def label(self, data, coder, value):
            key = data.draw(st.sampled_from(sorted(self.expected())))
            if self.values.pop((key, coder), None) == value:
                self.archive.remove_label("stance", coder=coder, posts=[key])
            else:
                self.archive.add_label(f"stance={value}", coder=coder, posts=[key])
                self.values[key, coder] = value

        @precondition(lambda self: self.imports)
        @rule(number=st.sampled_from([*ORIGINALS, 11, 21]))
        def erase(self, number):
            self.archive.erase([post_id(number)])
            self.erased.add(number)

        @precondition(lambda self: self.imports)
        @rule()
        def rebuild(self):
            self.archive.rebuild()

        def expected(self):
            collected, counts = {}, {}
            deleted = {number for each in self.imports for number in each.deleted}
            for each in self.imports:
                for kind, original, at, likes in each.messages:
                    number = number_of(kind, original)
                    if number not in self.erased and (kind == "quote" or original not in self.erased):
                        collected.setdefault(number, set()).update({each.dataset} - {None})
                        if original not in self.erased:
                            counts[original] = max(counts.get(original, (0, 0)), (at, likes))
            return {
                post_id(number): (
                    number in collected,
                    number in deleted or (number // 10 == 1 and number - 10 in deleted),
                    counts[number][1] if number in counts else None,
                    sorted(collected.get(number, ())),
                    sorted({f"stance={value}" for (key, _), value in self.values.items() if key == post_id(number)}),
                )
                for number in collected.keys() | counts.keys()
            }

        @invariant()
        def holds_what_the_model_does(self):
            rows = agreed(self.archive, include_deleted=True, include_embedded=True)
            held = {post["id"]: post for post in rows if post["id"] not in BYSTANDERS}
            fields = ("collected", "deleted", "likes", "datasets", "labels")
            assert {key: tuple(map(post.get, fields)) for key, post in held.items()} == self.expected()

        def teardown(self):
            assert self.archive.verify().problems == []
            kept = {message[1] for each in self.imports for message in each.messages} - self.erased
            content = stored_bytes(self.archive)
            assert {number for number in ORIGINALS if f"secret-{number}".encode() in content} <= kept

    run_state_machine_as_test(Machine, settings=settings(max_examples=8, stateful_step_count=18))
