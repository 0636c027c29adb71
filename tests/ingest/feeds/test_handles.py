"""Bluesky handles, looked up at a loopback server."""

import json

import pytest
from loopback import Answer, websocket_service
from website import Page, Website

from polarwatch.ingest.feeds.backoff import Dropped
from polarwatch.ingest.feeds.handles import RETRY_S, Handles
from polarwatch.ingest.feeds.jetstream import Jetstream, can_take_sides
from polarwatch.records import Record
from polarwatch.study import Study


def study(author="Ann.test", public=()):
    sides = {"a": {"accounts": [author, "OnX"]}, "b": {"audience_of": ["@paper.test"]}}
    fields = {"topics": {"ice": ["ice"]}, "sides": {"social": sides}}
    return Study.model_validate(fields | {"public": {"accounts": public}})


def post(author, parent="nobody"):
    record = {"text": "ice", "reply": {"parent": {"uri": f"at://did:plc:{parent}/post/1"}}}
    commit = {"operation": "create", "collection": "app.bsky.feed.post", "rkey": "1"}
    event = {"did": f"did:plc:{author}", "time_us": 1_700_000_000_000_000, "kind": "commit"}
    return json.dumps(event | {"commit": commit | {"record": record}}).encode()


def read(handles, *posts):
    with websocket_service(Answer(list(posts), "silent")) as service:
        events = Jetstream(service.url, handles=handles).read(None)
        records = (one for one in events if isinstance(one, Record))
        found = [Record.decode(next(records).encode()) for _ in posts]
        events.close()
        return found


@pytest.fixture
def resolver():
    names = ("ann", "paper", "mayor")
    pages = {f"/?handle={x}.test": json.dumps({"did": f"did:plc:{x}"}).encode() for x in names}
    with Website(pages) as site:
        yield site


def test_posts_come_to_be_on_the_sides_that_list_their_handles(resolver):
    saved, listed = {}, study(public=["mayor.test"])
    handles = Handles(lambda: listed, {}, saved.__setitem__, resolver.url())
    records = read(handles, post("ann"), post("bo", "paper"), post("mayor", "paper"), post("bo"))
    assert can_take_sides(listed)
    assert [listed.sides_of(record) for record in records] == [["a"], ["b"], ["b"], []]
    assert [listed.is_private(record) for record in records] == [False, True, False, True]
    assert saved == {f"{name}.test": f"did:plc:{name}" for name in ("ann", "mayor", "paper")}
    assert len(resolver.requests) == 3


def test_a_handle_keeps_its_first_account(resolver):
    handles = Handles(study, {"ann.test": "did:plc:first"}, lambda *_: None, resolver.url())
    records = read(handles, post("first"), post("ann"))
    assert [study().sides_of(record) for record in records] == [["a"], []]


def test_an_unknown_handle_is_named_and_tried_later_and_a_new_one_is_taken_up(resolver, caplog):
    resolver.pages["/?handle=typo.test"] = Page(status=400)
    clock, studies = [0], [study("typo.test")]
    handles = Handles(lambda: studies[-1], {}, lambda *_: None, resolver.url(), lambda: clock[-1])
    for seconds in (0, 60, RETRY_S):
        clock.append(seconds)
        handles.refresh()
    assert caplog.text.count("No Bluesky account has the handle typo.test") == 2
    studies.append(study())
    clock.append(RETRY_S + 60)
    assert study().sides_of(read(handles, post("ann"))[0]) == ["a"]


@pytest.mark.parametrize("answer", [Page(status=503), b"<html>", b'{"did": "\\u001b[2J"}'])
def test_no_post_is_read_while_a_handle_cannot_be_looked_up(resolver, answer):
    resolver.pages["/?handle=ann.test"] = answer
    with pytest.raises(Dropped, match=r"cannot look up ann\.test"):
        read(Handles(study, {}, lambda *_: None, resolver.url()), post("ann"))
