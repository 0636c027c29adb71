"""Tweets, in each form that Twitter has given them."""

import re
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

from polarwatch.ingest.posts.messages import EPOCH, Json, record_or_reject
from polarwatch.records import Record, Rejected

_SNOWFLAKE_EPOCH_MS = 1288834974657  # a tweet's id counts milliseconds from here, above 22 bits
_FIRST_SNOWFLAKE = 29_700_859_248  # earlier ids are serial numbers
_HANDLE = re.compile(r"(?<![\w/])@(\w{1,15})\b", re.ASCII)
_RETWEET_MARK = re.compile(r"^RT @\w+: ")
EDIT_HISTORY = ("edit_history_tweet_ids", "edit_history_post_ids")  # X has renamed its fields


def is_compliance(message: Json) -> bool:
    """A line of a batch compliance job's result."""
    return message.get("action") == "delete" and {"id", "reason"} <= message.keys()


def time_in_tweet_id(value: object) -> datetime | None:
    """When a tweet with this id was posted. None for what is no tweet's id since 2010."""
    if not re.fullmatch(r"\d{11,20}", digits := str(value)) or int(digits) < _FIRST_SNOWFLAKE:
        return None
    return EPOCH + timedelta(milliseconds=(int(digits) >> 22) + _SNOWFLAKE_EPOCH_MS)


def is_retweet(text: str) -> bool:
    return bool(_RETWEET_MARK.match(text))


def mentions_in(text: str) -> list[str]:
    """The Twitter handles in a text, for when nothing else lists them."""
    return _HANDLE.findall(text)


def twitter_records(message: object, origin: str) -> list[Record | Rejected]:
    """Read a tweet, page or deletion of v1.1 or v2, of an account's archive or of the website."""
    if not isinstance(message, dict):
        return [Rejected(origin, "not a JSON object")]
    if not message.keys().isdisjoint({"data", "statuses", "tweet"}):
        tweets = message.get("data") or message.get("statuses") or message.get("tweet") or []
    elif is_compliance(message):  # it also asks for the removal of places, which are not kept
        tweets = [] if message["reason"] == "scrub_geo" else [{"delete": {"tweet": message}}]
    elif message.keys().isdisjoint({"id", "id_str", "rest_id", "text", "full_text", "delete"}):
        return []
    else:
        tweets = [message]
    users = _included(message, "users")
    originals = _included(message, "tweets") | _included(message, "posts")
    is_filtered = not message.keys().isdisjoint({"matching_rules", "search_metadata"})
    return [
        item
        for tweet in (tweets if isinstance(tweets, list) else [tweets])
        for item in record_or_reject(
            origin, "twitter", _tweet, tweet, users, originals, is_filtered
        )
    ]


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
    if "legacy" in tweet or "tweet" in tweet:
        tweet = _from_website(tweet)
    fields = _v1(tweet) if "id_str" in tweet or "user" in tweet else _v2(tweet, users, originals)
    first_id, own_id = _first_id(tweet), tweet.get("id_str") or tweet["id"]
    return fields | {
        "id": first_id,
        "time": _tweet_time(tweet),
        "lang": tweet.get("lang"),
        "filtered": is_filtered,
        "is_edit": str(first_id) != str(own_id),
    }


def _from_website(result: Json) -> Json:
    """A tweet as the website loads it, and Zeeschuimer saves it, in the form of v1.1."""
    result = result.get("tweet") or result
    user = _at(result, "core.user_results.result") or {}
    name = _at(user, "core.screen_name") or _at(user, "legacy.screen_name")
    tweet: Json = {"id_str": result.get("rest_id")} | result["legacy"]
    tweet["user"] = {"screen_name": name, "id_str": user.get("rest_id") or tweet.get("user_id_str")}
    control = _at(result, "edit_control.edit_control_initial") or result.get("edit_control")
    tweet["edit_history_tweet_ids"] = _at(control, "edit_tweet_ids")
    if note := _at(result, "note_tweet.note_tweet_results.result"):
        named = _at(tweet, "entities.user_mentions"), _at(note, "entity_set.user_mentions")
        entities = {"user_mentions": [one for part in named for one in part or ()]}
        tweet["extended_tweet"] = {"full_text": note["text"], "entities": entities}
    if original := _at(tweet, "retweeted_status_result.result"):
        tweet["retweeted_status"] = _from_website(original)
    return tweet


def _at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _first_id(tweet: Json) -> object:
    """Each edit has an id of its own, but is the same post."""
    edits = next(filter(None, map(tweet.get, EDIT_HISTORY)), [None])
    first = edits[0] or _at(tweet, "edit_history.initial_tweet_id")
    first = first or _at(tweet, "edit_info.edit.initialTweetId")  # in an account's archive
    return first or tweet.get("id_str") or tweet["id"]


def _tweet_time(tweet: Json) -> object:
    created = tweet.get("created_at")
    if isinstance(created, int):  # as pandas saves a time
        return EPOCH + timedelta(milliseconds=created if created >= 10**10 else created * 1000)
    if created:
        return parsedate_to_datetime(created) if created[:3].isalpha() else created
    if not (posted := time_in_tweet_id(tweet.get("id_str") or tweet["id"])):
        raise KeyError("created_at")
    return posted


def _v1(tweet: Json) -> Json:
    original = tweet.get("retweeted_status") or tweet
    whole = original.get("extended_tweet") or original
    user = tweet.get("user") or {}
    named = (whole.get("entities") or {}).get("user_mentions") or ()
    text = whole.get("full_text") or whole["text"]
    return text_and_mentions(text, [one["screen_name"] for one in named]) | {
        "account": user.get("screen_name") or user.get("id_str"),
        "reply_to": original.get("in_reply_to_screen_name"),
        "account_numbers": numbered(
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
    return text_and_mentions(whole["text"], [username for username, _ in named]) | {
        "account": author,
        "reply_to": parent,
        "account_numbers": numbered(
            (author, tweet.get("author_id")), (parent, original.get("in_reply_to_user_id")), *named
        ),
    }


def numbered(*accounts: tuple[object, object]) -> list[tuple[object, object]]:
    """Each username that has a number, with it. A study may name an account by either."""
    return list(dict.fromkeys(pair for pair in accounts if all(pair) and pair[0] != pair[1]))


def text_and_mentions(text: str, named: list[str]) -> Json:
    """A retweet has its original's text and mentions: retweeting @CNN does not address CNN."""
    text, is_bare_retweet = _RETWEET_MARK.subn("", text)
    mentions = mentions_in(text) if is_bare_retweet or not named else named
    return {"text": text, "mentions": list(dict.fromkeys(mentions))}
