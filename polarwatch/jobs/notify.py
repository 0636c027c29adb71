"""Sends alerts through Apprise to the URLs in POLARWATCH_NOTIFY, which are secrets."""

import hashlib
import logging
import time
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING

from polarwatch.alerts.message import compose, shortened
from polarwatch.jobs.job import Job
from polarwatch.records import InputError
from polarwatch.settings import read_settings
from polarwatch.storage.alerts import due_deliveries, record_attempt
from polarwatch.storage.database import Connection

if TYPE_CHECKING:
    from apprise import Apprise

VARIABLE = "POLARWATCH_NOTIFY"
HANG_S = 3  # a send that takes longer than this to fail has timed out, and was not just refused
SEPARATOR_LENGTH = 10  # characters that Apprise may add where it joins a title to its body

log = logging.getLogger(__name__)


def targets() -> dict[str, "Apprise"]:
    """A sender for each URL, keyed by the URL's hash. Raises InputError for a bad URL."""
    urls = read_settings().notify
    return _parse(urls) if urls else {}


def has_notifications(db: Connection) -> bool:
    return bool(targets() and due_deliveries(db, targets()))


def send_notifications(db: Connection) -> None:
    """Run it under a job's lock. Only a crash between sending and recording sends one twice."""
    # Skip a target after one timeout, so that it does not delay the others for every alert.
    timed_out = set()
    for alert in due_deliveries(db, targets()):
        if alert.target in timed_out:
            continue
        sender = targets()[alert.target]
        service, longest_title = str(sender[0].service_name), sender[0].title_maxlen
        title, body = compose(db, alert, sender[0].body_maxlen - SEPARATOR_LENGTH)
        if longest_title > 0:  # a service without titles gets it as the body's first line
            title = shortened(title, longest_title)
        started = time.monotonic()
        sent = bool(sender.notify(body, title, notify_type="warning", body_format="text"))
        record_attempt(db, alert.id, alert.target, service, sent=sent)
        if not sent:
            if time.monotonic() - started > HANG_S:
                timed_out.add(alert.target)
            log.warning("Could not send alert %d by %s, and will try again", alert.id, service)


@cache
def _parse(urls: str) -> dict[str, "Apprise"]:
    from apprise import Apprise
    from apprise.utils.parse import parse_urls

    for library in ("apprise", "urllib3"):  # both quote URLs when something fails
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    senders = {}
    for number, url in enumerate(parse_urls(urls), 1):  # type: ignore[no-untyped-call]
        sender = senders[hashlib.sha256(url.encode()).hexdigest()] = Apprise()
        if not sender.add(url):
            raise InputError(
                f"{VARIABLE}: URL number {number} is not a valid Apprise URL. Examples: "
                "jsons://host/path, slack://TOKEN/channel or mailtos://user:password@host."
            )
    return senders


NOTIFY = Job("notify", timedelta(0), has_notifications, send_notifications, is_urgent=True)
