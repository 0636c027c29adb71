from contextlib import closing

import pytest

from polarwatch.records import InputError
from polarwatch.services import supervisor as supervising
from polarwatch.services.process import Child
from polarwatch.services.supervisor import FeedProcesses, Supervisor

pytestmark = pytest.mark.slow


@pytest.fixture
def supervisor(monkeypatch):
    monkeypatch.setattr(supervising, "RESTART_DELAY_S", 0.01)
    with Supervisor() as supervisor:
        yield supervisor


def failing_worker(log, **options):
    return Child("The worker", ["sh", "-c", "echo ran; exit 3"], log, lambda: False, **options)


@pytest.mark.parametrize(("service_dies", "runs"), [(False, 1), (True, 2)])
def test_worker_that_cannot_start_is_tried_again_only_if_a_service_died(
    supervisor, tmp_path, service_dies, runs
):
    supervisor.start(service := Child("A service", ["sleep", "60"]))
    if service_dies:
        service.stop()
    with pytest.raises(InputError, match="could not start"):
        supervisor.start_worker(failing_worker(tmp_path / "log"))
    assert (tmp_path / "log").read_text() == "ran\n" * runs
    assert service.running


def test_worker_that_suspends_itself_has_not_failed_to_start(supervisor, tmp_path):
    supervisor.start_worker(worker := failing_worker(tmp_path / "log", suspend_status=3))
    assert worker.suspended


def test_feed_that_keeps_stopping_waits_longer_each_time_and_disturbs_no_other():
    clock, starts = [0], []
    failing, steady = Child("A feed", ["false"]), Child("Another", ["sleep", "60"])
    with closing(FeedProcesses(lambda: clock[0])) as feeds:
        feeds.keep([steady])
        first = steady.process
        for clock[0] in range(40):
            before = failing.process
            feeds.keep([failing, Child("Another", ["sleep", "60"])])
            if failing.process is not before:
                starts.append(clock[0])
                failing.process.wait()
        assert starts == [0, 1 + 5, 7 + 10, 18 + 20]
        assert first.poll() is None
        feeds.keep([failing])
        assert first.poll() is not None
