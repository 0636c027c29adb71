"""The Bluesky handles of a study, resolved to the DIDs by which posts name accounts."""

import logging
import re
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus

import httpx

from polarwatch.ingest.feeds.backoff import Dropped, Fault
from polarwatch.ingest.feeds.web import BadStatus, Web
from polarwatch.records import MAX_RECORD_BYTES, BadRecord, Record, decode_json
from polarwatch.study import SOCIAL, Study

RESOLVER = "https://public.api.bsky.app/xrpc/com.atproto.identity.resolveHandle"
STUDY_CHECK_S = 10
RETRY_S = 3600  # for a handle that no account has

_HANDLE = re.compile(r"([a-z0-9-]+\.)+[a-z][a-z0-9-]*")  # a domain name; X's have no dot
_DID = re.compile(r"did:[a-z]{1,16}:[\w.:%-]{1,230}", re.ASCII)

log = logging.getLogger(__name__)


def is_handle(account: str) -> bool:
    return bool(_HANDLE.fullmatch(account))


@dataclass
class Handles:
    """A handle keeps its first DID, so that whoever takes the name later does not join a side."""

    study: Callable[[], Study]
    dids: dict[str, str]  # by handle, from earlier runs
    save: Callable[[str, str], None]
    resolver: str = RESOLVER
    monotonic: Callable[[], float] = time.monotonic

    _by_did: dict[str, list[str]] = field(default_factory=dict, init=False)
    _check_at: float = field(default=0, init=False)
    _retry_at: dict[str, float] = field(default_factory=dict, init=False)

    def refresh(self) -> None:
        """Take up the study's new handles. Raises Dropped, as their posts would be on no side."""
        if self.monotonic() < self._check_at:
            return
        study, by_did = self.study(), defaultdict(list)
        sides = study.sides_in(SOCIAL).values()
        listed = study.public.accounts.union(*(side.accounts | side.audience_of for side in sides))
        for handle in sorted(filter(is_handle, listed)):
            if handle not in self.dids and self.monotonic() >= self._retry_at.get(handle, 0):
                self._resolve(handle)
            if handle in self.dids:
                by_did[self.dids[handle]].append(handle)
        self._by_did, self._check_at = dict(by_did), self.monotonic() + STUDY_CHECK_S

    def named(self, record: Record) -> Record:
        """The record with the handle of each listed account that it involves."""
        dids = dict.fromkeys(filter(None, (record.account, record.reply_to, *record.mentions)))
        pairs = tuple((handle, did) for did in dids for handle in self._by_did.get(did, ()))
        return record.model_copy(update={"account_numbers": pairs}) if pairs else record

    def _resolve(self, handle: str) -> None:
        try:
            did = self._look_up(handle)
        except Dropped as error:
            if isinstance(error, BadStatus) and error.status == HTTPStatus.BAD_REQUEST:
                log.warning("No Bluesky account has the handle %s. Check the study.", handle)
            elif handle not in self._retry_at:
                reason = f"cannot look up {handle}: {error}"
                raise Dropped(reason, error.fault, error.asked_s) from None
            self._retry_at[handle] = self.monotonic() + RETRY_S
        else:
            self.save(handle, did)
            self.dids[handle] = did
            log.info("The Bluesky handle %s is %s", handle, did)

    def _look_up(self, handle: str) -> str:
        url = str(httpx.URL(self.resolver).copy_set_param("handle", handle))
        with suppress(BadRecord):
            answer = decode_json(Web(url).get(url, MAX_RECORD_BYTES, 20).body)
            if isinstance(answer, dict) and _DID.fullmatch(did := str(answer.get("did"))):
                return did
        raise Dropped("an answer that holds no DID", Fault.HTTP)
