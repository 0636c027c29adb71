"""What a row from an export of posts says, so that it gives the record that the post's JSON does.

The exports are those of twarc-csv, twint, 4CAT, snscrape, pandas and Mastodon.
"""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress

from polarwatch.ingest.cleaning import without_html
from polarwatch.ingest.files.columns import Row
from polarwatch.ingest.posts import Json, is_retweet, mentions_in, numbered, text_and_mentions
from polarwatch.study import handle

_NAME = re.compile(r"[\w.:-]+")
_NAME_KEYS = ("screen_name", "acct", "username", "did")  # not `name`, which anyone may choose
_LINE_BREAK = re.compile(r"\\r\\n|\\n")  # twarc-csv writes a backslash and an n

Account = tuple[str | None, str | None]  # a username and a number


def post_fields(row: Row, account: str | None, is_tweet: bool) -> Json:
    """The text and the accounts of a row in the medium `social`."""
    text = row.get("original") or row.get("extended") or row["text"]
    author = account, _number(row.get("account_number"))
    parent, addressed = _replied_to(row, author)
    named = [] if row.get("original") else [*addressed, *accounts_in(row.get("mentions", ""))]
    names = [name for name, _ in named if name]
    if not is_tweet:
        if is_retweet(text) or "mentions" not in row:
            names = text_and_mentions(without_html(text), [])["mentions"]
        return {"text": text, "reply_to": parent[0], "mentions": names}
    text = _LINE_BREAK.sub("\n", text)
    fields = text_and_mentions(text, names or mentions_in(without_html(text)))
    if not row.get("account_numbers"):
        fields["account_numbers"] = numbered(author, parent, *named)
    return fields | {"reply_to": parent[0] or parent[1]}


def _replied_to(row: Row, author: Account) -> tuple[Account, Sequence[Account]]:
    """The account replied to, and all to whom the reply goes if the row lists them."""
    name, number = row.get("reply_to") or row.get("replied"), _number(row.get("reply_number"))
    if name and name.startswith("["):  # twint's list, at times with the author in it
        others = [one for one in accounts_in(name) if handle(one[0]) != handle(author[0] or "")]
        return (others[0] if others else (None, None)), others
    if number and not name:  # twarc-csv has no name once the parent is deleted
        opening = mentions_in(row["text"])[:1] if row["text"].startswith("@") else []
        name = author[0] if number == author[1] else next(iter(opening), None)
    return (name or None, number), []


def accounts_in(value: str) -> list[tuple[str, str | None]]:
    """The names in a cell, each with its number if the cell is a list of objects that give one."""
    if "{" not in value:
        return [(name, None) for name in _NAME.findall(value)]
    for parse in json.loads, ast.literal_eval:  # pandas and twint write Python's notation
        with suppress(
            ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError
        ):
            return [
                (str(name), _number(one.get("id_str") or one.get("id") or one.get("user_id")))
                for one in parse(value)
                if (name := next(filter(None, map(one.get, _NAME_KEYS)), None))
            ]
    return [(name, None) for name in _NAME.findall(value)] if ":" not in value else []


def _number(value: object) -> str | None:
    """An account's number, unless it is missing or a spreadsheet has rounded it."""
    return number if (number := str(value).removesuffix(".0")).isdecimal() else None
