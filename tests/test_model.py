"""Any sequence of imports, deletions, erasures and rebuilds, beside a plain model of what should be held."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from tests.support.invented import WHEN_MS, delete, post_id, posts, quote, retweet, save, stored_bytes, tweet

ORIGINALS = range(4)
# A message: what it is, the original that it is or embeds, when it was captured, and the likes that it saw.
messages = st.tuples(
    st.sampled_from(["post", "retweet", "quote"]), st.sampled_from(ORIGINALS), st.integers(1, 4), st.integers(0, 5)
)


def number_of(kind, original):
    return original + {"post": 0, "retweet": 10, "quote": 20}[kind]


def record(kind, original, at, likes):
    inner = tweet(original, f"secret-{original}", favorite_count=likes)
    outer = inner if kind == "post" else {"retweet": retweet, "quote": quote}[kind](number_of(kind, original), inner)
    return outer | {"timestamp_ms": str(WHEN_MS + at)}


def test_the_archive_follows_the_model(new_archive, tmp_path):
    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.archive, self.messages, self.deleted, self.erased = new_archive(), set(), set(), set()
            self.archive.create()
            self.archive.load()

        @rule(batch=st.lists(messages, min_size=1, max_size=4))
        def import_(self, batch):
            self.archive.import_files(save(tmp_path / "a", *(record(*message) for message in batch)))
            self.messages.update(batch)

        @rule(number=st.sampled_from([*ORIGINALS, 10, 20]))
        def delete(self, number):
            self.archive.import_files(save(tmp_path / "a", delete(number)))
            self.deleted.add(number)

        @precondition(lambda self: self.messages)
        @rule(number=st.sampled_from([*ORIGINALS, 11, 21]))
        def erase(self, number):
            self.archive.erase([post_id(number)])
            self.erased.add(number)

        @precondition(lambda self: self.messages)
        @rule()
        def rebuild(self):
            self.archive.rebuild()

        @invariant()
        def holds_what_the_model_does(self):
            collected, counts = set(), {}
            for kind, original, at, likes in self.messages:
                number = number_of(kind, original)
                if number not in self.erased and (kind == "quote" or original not in self.erased):
                    collected.add(number)
                    if original not in self.erased:
                        counts[original] = max(counts.get(original, (0, 0)), (at, likes))
            expected = {
                post_id(number): (
                    number in collected,
                    number in self.deleted or (number // 10 == 1 and number - 10 in self.deleted),
                    counts[number][1] if number in counts else None,
                )
                for number in collected | counts.keys()
            }
            held = posts(self.archive, include_deleted=True, include_embedded=True)
            assert {key: (post["collected"], post["deleted"], post["likes"]) for key, post in held.items()} == expected

        def teardown(self):
            assert self.archive.verify().problems == []
            content = stored_bytes(self.archive)
            assert not [number for number in self.erased if f"secret-{number}".encode() in content]

    run_state_machine_as_test(Machine, settings=settings(max_examples=8, stateful_step_count=14))
