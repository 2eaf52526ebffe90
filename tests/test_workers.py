from functools import partial
from operator import getitem

import pytest

from archiver.workers import CORES, Workers, report


def count_to(number):
    for _ in range(number):
        report(1)
    return number


@pytest.mark.parametrize("tasks", [[5000], [5000, 0, 1, 7000, 2]], ids=["in this process", "in workers"])
def test_all_that_a_task_reports_is_heard_by_its_end(tasks):
    heard, done = [], []
    with Workers() as workers:
        for outcome in workers.map(count_to, tasks, heard.append):
            done.append(outcome)
            assert sum(heard) >= sum(done)
    assert (done, sum(heard)) == (tasks, sum(tasks))


class Squares(dict):
    """Counts how often it is sent to another process."""

    times_sent = 0

    def __reduce__(self):
        Squares.times_sent += 1
        return dict, (dict(self),)


def test_the_first_function_is_sent_at_most_once_to_each_worker_and_a_later_one_still_runs():
    squares = Squares({number: number**2 for number in range(100)})
    with Workers() as workers:
        assert list(workers.map(partial(getitem, squares), range(100))) == list(squares.values())
        assert list(workers.map(str, range(5))) == list("01234")
    assert Squares.times_sent <= CORES
