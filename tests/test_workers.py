import pytest

from archiver.workers import Workers, report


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
