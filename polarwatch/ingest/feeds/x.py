"""X's filtered stream: the posts that match an app's rules, as lines of JSON."""

import logging
import math
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import httpx

from polarwatch.ingest.feeds.backoff import Dropped, Fault, http_client, refused
from polarwatch.ingest.feeds.feed import Clock, Coverage, Event, Profile, Progress, now
from polarwatch.ingest.feeds.lines import Lines
from polarwatch.ingest.feeds.x_rules import audience_numbers, rules_for
from polarwatch.ingest.posts import twitter_records
from polarwatch.records import BadRecord, InputError, Record, Rejected, decode_json
from polarwatch.study import Study

URL = "https://api.x.com/2/tweets/search/stream"
TOKEN_VARIABLE = "POLARWATCH_X_TOKEN"
SILENCE = timedelta(seconds=30)  # X sends a blank line every 20
MAX_BACKFILL_MINUTES = 5
DELIVERY_DELAY = timedelta(seconds=30)  # a post may arrive this long after it was written
MAX_LOOKUP = 100  # accounts in one request
STUDY_CHECK_S = 5  # between two looks at the stored study
RENEWAL_RETRY_S = 60  # well inside X's limit on requests about rules

# X is renaming tweets to posts, one endpoint after another, and refuses unknown names.
_TWEET_FIELDS = {
    "tweet.fields": "created_at,author_id,entities,in_reply_to_user_id,lang,note_tweet,"
    "referenced_tweets",
    "expansions": "author_id,in_reply_to_user_id,referenced_tweets.id",
}
_POST_FIELDS = {
    "post.fields": "created_at,entities,lang,note_post",
    "expansions": "author_id,in_reply_to_user_id,referenced_posts",
}
_FATAL_STATUSES = {400, 401, 402, 403, 404}  # the request, the token or the plan is at fault
_LOOPBACK = {"127.0.0.1", "::1", "localhost"}
_ORIGIN = "the x feed"

log = logging.getLogger(__name__)


@dataclass
class FilteredStream:
    """The cursor is the time up to which no post was missed. X can replay five minutes."""

    token: str = field(repr=False)
    study: Study
    tag: str  # marks the rules that are ours to delete
    url: str = URL
    silence_s: float = SILENCE.total_seconds()
    clock: Clock = now
    stored_study: Callable[[], Study | None] = lambda: None  # the rules follow its changes
    profile = Profile("x", "social", "twitter", 4 * SILENCE, timedelta(hours=1))

    _has_rules: bool = field(default=False, init=False)
    _check_study_at: float = field(default=0, init=False)
    _may_backfill: bool = field(default=True, init=False)
    _renewal_failed: bool = field(default=False, init=False)  # it may have been half done
    _has_new_names: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[!-~]+", self.token):
            raise InputError(f"Set {TOKEN_VARIABLE} to your X app's bearer token, and no more.")
        url = httpx.URL(self.url)
        if url.scheme != "https" and url.host not in _LOOPBACK:
            raise InputError("--url: the token goes only over https, or to this machine.")
        rules_for(self.study)  # refuses a study that gives no rules, before any connection

    def read(self, cursor: str | None) -> Iterator[Event]:
        with http_client(self.silence_s, {"Authorization": f"Bearer {self.token}"}) as client:
            if not self._has_rules:
                self._set_rules(client, rules_for(self.study, self._usernames(client, self.study)))
                self._has_rules = True
            minutes = self._backfill_minutes(cursor)
            names = _POST_FIELDS if self._has_new_names else _TWEET_FIELDS
            fields = names | ({"backfill_minutes": str(minutes)} if minutes else {})
            with client.stream("GET", self.url, params=fields) as response:
                if minutes and response.status_code in (400, 403):
                    self._may_backfill = False
                    raise Dropped("X refuses to replay; posts may be missed", Fault.HTTP)
                if response.status_code == 400 and not self._has_new_names:
                    self._has_new_names = self._may_backfill = True
                    raise Dropped("X refuses the old field names", Fault.HTTP)
                self._check(response)
                for event in self._events(response, self.clock() - timedelta(minutes=minutes)):
                    yield event
                    if isinstance(event, Progress) and time.monotonic() >= self._check_study_at:
                        self._renew_rules(client)
        raise Dropped("X closed the stream")

    def _renew_rules(self, client: httpx.Client) -> None:
        """X applies new rules to the open stream. A failure leaves it open, with the old ones."""
        study, wait_s = self.stored_study() or self.study, STUDY_CHECK_S
        if study != self.study or self._renewal_failed:
            try:
                self._set_rules(client, rules_for(study, self._usernames(client, study)))
                self.study, self._renewal_failed = study, False
            except (Dropped, InputError, httpx.HTTPError) as error:
                reason = type(error).__name__ if isinstance(error, httpx.HTTPError) else error
                log.warning("X's rules do not fit the changed study yet: %s", reason)
                self._renewal_failed, wait_s = True, RENEWAL_RETRY_S
        self._check_study_at = time.monotonic() + wait_s

    def _backfill_minutes(self, cursor: str | None) -> int:
        if not (cursor and self._may_backfill):
            return 0
        missed = self.clock() - datetime.fromisoformat(cursor) + DELIVERY_DELAY
        return min(max(math.ceil(missed / timedelta(minutes=1)), 1), MAX_BACKFILL_MINUTES)

    def _events(self, response: httpx.Response, since: datetime) -> Iterator[Event]:
        lines, until, last_received = Lines(), since, self.clock()
        for chunk in response.iter_bytes():
            if self.clock() - last_received > self.profile.patience:  # so the chunk may be stale
                raise Dropped("this process was held up")
            last_received = self.clock()
            for line in lines.add(chunk):
                items = _items(line) if line.strip() else []
                yield from items
                # A replay comes oldest first, and only a blank line shows that it has caught up.
                times = [item.time for item in items if isinstance(item, Record)]
                until = max([until, *times]) if line.strip() else last_received
                yield Progress(Coverage(since, until), until.isoformat())

    def _usernames(self, client: httpx.Client, study: Study) -> dict[str, str]:
        """The usernames of the accounts whose audience the study names by their number."""
        numbers = audience_numbers(study)
        found: dict[str, str] = {}
        url = httpx.URL(self.url.rstrip("/")).join("../../users")
        for first in range(0, len(numbers), MAX_LOOKUP):
            ids = ",".join(numbers[first : first + MAX_LOOKUP])
            users = self._decode(client.get(url, params={"ids": ids})).get("data") or []
            found |= {user["id"]: user["username"] for user in users}
        if unknown := [number for number in numbers if number not in found]:
            log.warning("X has no account with the number %s.", " or ".join(unknown))
        return found

    def _set_rules(self, client: httpx.Client, rules: list[str]) -> None:
        """Add before deleting, so that no post is missed in between. Other tags' rules stay."""
        present: list[dict[str, Any]] = []
        page: dict[str, str] = {}
        while True:
            answer = self._rules_request(client, "GET", params=page)
            present += answer.get("data") or []
            if not (token := answer.get("meta", {}).get("next_token")):
                break
            page = {"pagination_token": token}
        values = {rule["value"] for rule in present}
        if new := [{"value": rule, "tag": self.tag} for rule in rules if rule not in values]:
            self._rules_request(client, "POST", json={"add": new})
        ours = [rule for rule in present if rule.get("tag") == self.tag]
        if stale := [rule["id"] for rule in ours if rule["value"] not in rules]:
            self._rules_request(client, "POST", json={"delete": {"ids": stale}})
        log.info("X has the study's %d rules, tagged %r", len(rules), self.tag)

    def _rules_request(self, client: httpx.Client, method: str, **request: Any) -> dict[str, Any]:
        answer = self._decode(client.request(method, f"{self.url.rstrip('/')}/rules", **request))
        if answer.get("errors"):
            raise InputError(f"X did not take the rules: {self._quote(str(answer['errors']))}")
        return answer

    def _decode(self, response: httpx.Response) -> dict[str, Any]:
        self._check(response)
        try:
            return dict(response.json())
        except (TypeError, ValueError):
            raise Dropped("an answer that is not JSON", Fault.HTTP) from None

    def _check(self, response: httpx.Response) -> None:
        if response.status_code in _FATAL_STATUSES:
            reason = self._quote(response.read().decode(errors="replace"))
            raise InputError(
                f"X answered HTTP {response.status_code}: {reason}. Check {TOKEN_VARIABLE}, and "
                "that the app's plan has the filtered stream."
            )
        if not response.is_success:
            raise refused(response.status_code, response.headers)

    def _quote(self, answer: str) -> str:
        return repr(answer.replace(self.token, "[token]")[:300])


def _items(line: bytes) -> list[Record | Rejected]:
    try:
        message = decode_json(line)
    except BadRecord as error:
        return [Rejected(_ORIGIN, str(error), line)]
    if isinstance(message, dict) and "errors" in message and "data" not in message:
        raise Dropped("X announced a disconnection")
    return [
        Rejected(_ORIGIN, item.reason, line)
        if isinstance(item, Rejected)
        else item.model_copy(update={"filtered": True})  # whether or not X names the rule
        for item in twitter_records(message, _ORIGIN)
    ]
