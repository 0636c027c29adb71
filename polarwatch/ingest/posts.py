"""Twitter and Bluesky messages as records.

Each function takes one decoded message, and gives nothing for one that holds no post, such as a
like or a keep-alive. A malformed post is a Rejected at `origin`; its neighbours are kept.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

from polarwatch.records import ALL_POSTS, BadRecord, Record, Rejected

Json = dict[str, Any]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SNOWFLAKE_EPOCH_MS = 1288834974657  # a tweet's id counts milliseconds from here, above 22 bits
_FIRST_SNOWFLAKE = 29_700_859_248  # earlier ids are serial numbers
_HANDLE = re.compile(r"(?<![\w/])@(\w{1,15})\b", re.ASCII)
_RETWEET_MARK = re.compile(r"^RT @\w+: ")
_TWITTER_NOTICES = {"limit", "scrub_geo", "status_withheld", "user_withheld", "warning", "meta"}
_EDIT_HISTORY = ("edit_history_tweet_ids", "edit_history_post_ids")  # X has renamed its fields
_TWEET_FIELDS = {"id_str", "created_at", "author_id", "full_text", *_EDIT_HISTORY}
_POST = "app.bsky.feed.post"
_FACET = "app.bsky.richtext.facet#"
_MALFORMED = (AttributeError, LookupError, OverflowError, TypeError, ValueError)


def is_twitter(message: object) -> bool:
    if not isinstance(message, dict) or "time" in message or "medium" in message:
        return False
    envelopes = {"data", "statuses", "delete", "errors"}
    return not message.keys().isdisjoint(_TWEET_FIELDS | _TWITTER_NOTICES | envelopes)


def is_bluesky(message: object) -> bool:
    if not isinstance(message, dict) or "medium" in message:
        return False
    return "$type" in message or "payload" in message or {"did", "kind"} <= message.keys()


def mentions_in(text: str) -> list[str]:
    """The Twitter handles in a text, for when nothing else lists them."""
    return _HANDLE.findall(text)


def twitter_records(message: object, origin: str) -> list[Record | Rejected]:
    """Read a v1.1 tweet, search page or deletion, or a v2 page, stream message or flat tweet."""
    if not isinstance(message, dict):
        return [Rejected(origin, "not a JSON object")]
    if "data" in message or "statuses" in message:
        tweets = message.get("data") or message.get("statuses") or []
    elif message.keys().isdisjoint({"id", "id_str", "text", "full_text", "delete"}):
        return []
    else:
        tweets = [message]
    users = _included(message, "users")
    originals = _included(message, "tweets") | _included(message, "posts")
    is_filtered = not message.keys().isdisjoint({"matching_rules", "search_metadata"})
    return [
        item
        for tweet in (tweets if isinstance(tweets, list) else [tweets])
        for item in _record_or_reject(
            origin, "twitter", _tweet, tweet, users, originals, is_filtered
        )
    ]


def bluesky_records(message: object, origin: str) -> list[Record | Rejected]:
    """Read a Jetstream event, v1 or v2. The time is the server's: authors set `createdAt`."""
    return _record_or_reject(origin, "bluesky", _bluesky, message)


def _record_or_reject(
    origin: str, source: str, read: Callable[..., Json | None], *parts: object
) -> list[Record | Rejected]:
    try:
        fields = read(*parts)
        if fields is None:
            return []
        return [Record.from_fields(fields | {"medium": "social", "source": source})]
    except BadRecord as error:
        return [Rejected(origin, str(error))]
    except _MALFORMED as error:
        fault = f"no {error}" if isinstance(error, KeyError) else error
        return [Rejected(origin, f"malformed post: {fault!s:.100}")]


def _included(page: Json, kind: str) -> dict[str, Json]:
    try:
        return {str(member["id"]): member for member in page["includes"][kind] if "id" in member}
    except (KeyError, TypeError):
        return {}


def _tweet(
    tweet: Json, users: dict[str, Json], originals: dict[str, Json], is_filtered: bool
) -> Json:
    if deletion := tweet.get("delete"):
        deleted = deletion.get("status") or deletion["tweet"]
        return {"id": _first_id(deleted), "deleted": True}
    fields = _v1(tweet) if "id_str" in tweet or "user" in tweet else _v2(tweet, users, originals)
    first_id, own_id = _first_id(tweet), tweet.get("id_str") or tweet["id"]
    return fields | {
        "id": first_id,
        "time": _tweet_time(tweet),
        "lang": tweet.get("lang"),
        "filtered": is_filtered,
        "is_edit": str(first_id) != str(own_id),
    }


def _first_id(tweet: Json) -> object:
    """Each edit has an id of its own, but is the same post."""
    edits = next(filter(None, map(tweet.get, _EDIT_HISTORY)), [None])
    first = edits[0] or (tweet.get("edit_history") or {}).get("initial_tweet_id")
    return first or tweet.get("id_str") or tweet["id"]


def _tweet_time(tweet: Json) -> object:
    if created := tweet.get("created_at"):
        return parsedate_to_datetime(created) if created[:3].isalpha() else created
    if (number := int(tweet.get("id_str") or tweet["id"])) < _FIRST_SNOWFLAKE:
        raise KeyError("created_at")
    return EPOCH + timedelta(milliseconds=(number >> 22) + _SNOWFLAKE_EPOCH_MS)


def _v1(tweet: Json) -> Json:
    original = tweet.get("retweeted_status") or tweet
    whole = original.get("extended_tweet") or original
    user = tweet.get("user") or {}
    named = (whole.get("entities") or {}).get("user_mentions") or ()
    text = whole.get("full_text") or whole["text"]
    return _text_and_mentions(text, [one["screen_name"] for one in named]) | {
        "account": user.get("screen_name") or user.get("id_str"),
        "reply_to": original.get("in_reply_to_screen_name"),
        "account_numbers": _numbered(
            (user.get("screen_name"), user.get("id_str")),
            (original.get("in_reply_to_screen_name"), original.get("in_reply_to_user_id_str")),
            *((one["screen_name"], one.get("id_str")) for one in named),
        ),
    }


def _v2(tweet: Json, users: dict[str, Json], originals: dict[str, Json]) -> Json:
    def account(post: Json, role: str) -> object:
        number = post.get(f"{role}_id")
        return (post.get(role) or users.get(str(number), {})).get("username") or number

    original = tweet
    for reference in tweet.get("referenced_tweets") or tweet.get("referenced_posts") or ():
        if reference["type"] in ("retweeted", "reposted"):
            retweeted = originals.get(str(reference["id"]), reference)
            original = retweeted if "text" in retweeted else tweet
    whole = original.get("note_tweet") or original.get("note_post") or original
    named = [
        (mention["username"], mention.get("id"))
        for part in (original, whole)  # a long reply's leading handles are in the short part only
        for mention in (part.get("entities") or {}).get("mentions") or ()
    ]
    author, parent = account(tweet, "author"), account(original, "in_reply_to_user")
    return _text_and_mentions(whole["text"], [username for username, _ in named]) | {
        "account": author,
        "reply_to": parent,
        "account_numbers": _numbered(
            (author, tweet.get("author_id")), (parent, original.get("in_reply_to_user_id")), *named
        ),
    }


def _numbered(*accounts: tuple[object, object]) -> list[tuple[object, object]]:
    """Each username that has a number, with it. A study may name an account by either."""
    return list(dict.fromkeys(pair for pair in accounts if all(pair) and pair[0] != pair[1]))


def _text_and_mentions(text: str, named: list[str]) -> Json:
    """A retweet has its original's text and mentions: retweeting @CNN does not address CNN."""
    text, is_bare_retweet = _RETWEET_MARK.subn("", text)
    mentions = mentions_in(text) if is_bare_retweet or not named else named
    return {"text": text, "mentions": list(dict.fromkeys(mentions))}


def _bluesky(message: Json) -> Json | None:
    event = message.get("payload") or message
    commit = event.get("commit") or event
    account = event.get("account") or event
    is_gone = account.get("active") is False and account.get("status") == "deleted"
    if not is_gone and commit.get("collection") != _POST:
        return None
    time = EPOCH + timedelta(0, 0, int(event["time_us"])) if "time_us" in event else event["time"]
    if is_gone:  # and not just deactivated or suspended, which can be undone
        return {"id": ALL_POSTS, "time": time, "account": event["did"], "deleted": True}
    fields = {"id": f"{event['did']}/{commit['rkey']}", "time": time}
    if commit["operation"] == "delete":
        return fields | {"deleted": True}
    post = commit["record"]
    parent = ((post.get("reply") or {}).get("parent") or {}).get("uri") or ""
    features = [
        (facet["index"], feature)
        for facet in post.get("facets") or ()
        for feature in facet["features"]
        if feature.get("$type") in (f"{_FACET}link", f"{_FACET}mention")
    ]
    return fields | {
        "text": _without_addresses(post.get("text") or "", [index for index, _ in features]),
        "account": event["did"],
        "lang": post.get("langs"),
        "is_edit": commit["operation"] == "update",
        "reply_to": parent.removeprefix("at://").partition("/")[0],
        "mentions": list(dict.fromkeys(one["did"] for _, one in features if "did" in one)),
    }


def _without_addresses(text: str, spans: list[Json]) -> str:
    """Cut out links and handles, which only their facets tie to a URL or a side's DID."""
    encoded, kept, position = text.encode(errors="replace"), [], 0
    for start, end in sorted((int(span["byteStart"]), int(span["byteEnd"])) for span in spans):
        shown = encoded[start:end].strip()
        if start >= position and b"." in shown and b" " not in shown:  # otherwise it is link text
            kept.append(encoded[position:start])
            position = end
    return b"".join([*kept, encoded[position:]]).decode(errors="ignore")
