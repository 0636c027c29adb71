"""Bluesky's Jetstream events, and the posts that its API gives."""

from datetime import timedelta

from polarwatch.ingest.posts.messages import EPOCH, Json, record_or_reject
from polarwatch.records import ALL_POSTS, Record, Rejected

_POST = "app.bsky.feed.post"
_FACET = "app.bsky.richtext.facet#"


def is_bluesky(message: object) -> bool:
    if not isinstance(message, dict) or "medium" in message:
        return False
    event = message["payload"] if isinstance(message.get("payload"), dict) else message
    if "did" in event and (event is not message or "kind" in event):
        return True
    return "network.bsky" in str(event.get("$type")) or bool(_post_views(message))


def bluesky_records(message: object, origin: str) -> list[Record | Rejected]:
    """Read a Jetstream event, v1 or v2, or the API's posts.

    The time is the server's: authors set `createdAt`.
    """
    if not isinstance(message, dict) or not (views := _post_views(message)):
        return record_or_reject(origin, "bluesky", _bluesky, message)
    is_search = "posts" in message and not message.keys().isdisjoint({"cursor", "hitsTotal"})
    return [
        item
        for view in views
        for item in record_or_reject(origin, "bluesky", _post_view, view, is_search)
    ]


def _post_views(message: Json) -> list[Json]:
    """The posts in an answer of Bluesky's API: a search, a feed or one post."""
    held = message.get("posts") or message.get("feed") or [message]
    items = (one for one in held if isinstance(one, dict)) if isinstance(held, list) else ()
    views = (one["post"] if isinstance(one.get("post"), dict) else one for one in items)
    return [view for view in views if "record" in view and f"/{_POST}/" in str(view.get("uri"))]


def _post_view(view: Json, is_search: bool) -> Json | None:
    did, collection, key = view["uri"].removeprefix("at://").split("/")
    commit = {"operation": "create", "collection": collection, "rkey": key}
    event = {"did": did, "time": view["indexedAt"], "record": view["record"], **commit}
    return (_bluesky(event) or {}) | {"filtered": is_search}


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
