"""Telling Twitter's messages from other JSON."""

import re

from polarwatch.channels import channel_named
from polarwatch.ingest.posts.messages import Json
from polarwatch.ingest.posts.twitter import EDIT_HISTORY, is_compliance, time_in_tweet_id

_TWITTER_NOTICES = {"limit", "scrub_geo", "status_withheld", "user_withheld", "warning", "meta"}
_TWITTER_NOTICES |= {"errors", "data", "statuses", "search_metadata", "includes", "__twarc"}
_TWEET_FIELDS = {"id_str", "referenced_tweets", "referenced_posts", "public_metrics", "rest_id"}
_TWEET_FIELDS |= {"note_tweet", "note_post", "__twarc", *EDIT_HISTORY}
_BASIC_FIELDS = {"id", "text", "full_text", "created_at", "lang", "source", "user", "entities"}
_BASIC_FIELDS |= {"conversation_id", "in_reply_to_user_id", "possibly_sensitive", "attachments"}
_TWEET_TIME = re.compile(r"[\d-]{10}T[\d:.]+(Z|\+00:00)|\w{3} \w{3} \d\d [\d:]+ \+0000 \d{4}")
_TWITTER_APP = re.compile(r"<a href=|twitter (for|web|lite|ads|media)\b|tweetdeck", re.IGNORECASE)


def is_twitter(message: object, default_source: str | None = None) -> bool:
    """Whether this is a tweet, a page of them or a notice, as Twitter gives it.

    Other sites also have `created_at` and `data`, so those alone prove nothing.
    """
    if not isinstance(message, dict) or "time" in message or "medium" in message:
        return False
    if isinstance(message.get("delete"), dict) or is_compliance(message):
        return True
    held = message.get("data") or message.get("statuses") or message.get("tweet")
    if not held or not isinstance(held, dict | list):
        is_notice = bool(message) and message.keys() <= _TWITTER_NOTICES
        return is_notice or _is_tweet(message, default_source)
    return "includes" in message or any(
        isinstance(one, dict) and ("delete" in one or _is_tweet(one, default_source, on_page=True))
        for one in (held if isinstance(held, list) else [held])
    )


def _is_tweet(post: Json, default_source: str | None, on_page: bool = False) -> bool:
    if not any(isinstance(post.get(key), str) for key in ("text", "full_text")):
        return "rest_id" in post or post.get("__typename") == "TweetWithVisibilityResults"
    if any("." in str(key) for key in post):  # made flat, as a table's row is
        return False
    if not post.keys().isdisjoint(_TWEET_FIELDS):
        return True
    number, source = str(post.get("id")), str(post.get("source") or "")
    has_author = str(post.get("author_id")).isdecimal()
    if has_author and time_in_tweet_id(number) and not channel_named(source):
        return True
    if not is_twitter_app(source) and (source or default_source or "twitter").lower() != "twitter":
        return False
    if has_author or on_page:
        return number.isdecimal()
    return (  # the fewest fields that the API gives
        post.keys() <= _BASIC_FIELDS
        and bool(_TWEET_TIME.fullmatch(str(post.get("created_at", ""))) or "full_text" in post)
        and number.isdecimal()
        and bool(time_in_tweet_id(number) or source or default_source or "user" in post)
    )


def is_twitter_app(source: str) -> bool:
    return bool(_TWITTER_APP.match(source))
