"""What a row from an export of posts says, so that it gives the record that the post's JSON does.

The exports are those of twarc-csv, twint, 4CAT, snscrape, pandas and Mastodon.
"""

import ast
import json
import re
from contextlib import suppress

from polarwatch.ingest.cleaning import without_html
from polarwatch.ingest.files.columns import Row
from polarwatch.ingest.posts import Json, is_retweet, mentions_in, numbered, text_and_mentions
from polarwatch.study import handle

_NAME = re.compile(r"[\w.:-]+")
_NAME_KEYS = ("screen_name", "acct", "username", "did")  # not `name`, which anyone may choose
_LINE_BREAK = re.compile(r"\\r\\n|\\n")  # twarc-csv writes a backslash and an n


def post_fields(row: Row, account: str | None, is_tweet: bool) -> Json:
    """The text and the accounts of a row in the medium `social`."""
    text = row.get("original") or row.get("extended") or row["text"]
    addressed = row.get("reply_to") or row.get("replied") or ""
    if addressed.startswith("["):  # twint lists all to whom a reply goes, at times with its author
        others = [one for one in accounts_in(addressed) if handle(one[0]) != handle(account or "")]
    else:
        others = [(addressed, _number(row.get("reply_number")))] if addressed else []
    listed = others if addressed.startswith("[") else []
    named = [] if row.get("original") else [*listed, *accounts_in(row.get("mentions", ""))]
    names = [name for name, _ in named]
    reply_to = others[0][0] if others else None
    if not is_tweet:
        if is_retweet(text) or "mentions" not in row:
            names = text_and_mentions(without_html(text), [])["mentions"]
        return {"text": text, "reply_to": reply_to, "mentions": names}
    fields = text_and_mentions(_LINE_BREAK.sub("\n", text), names)
    if "<" in text and not names:
        fields["mentions"] = list(dict.fromkeys(mentions_in(without_html(fields["text"]))))
    author = account, _number(row.get("account_number"))
    if not row.get("account_numbers"):
        fields["account_numbers"] = numbered(author, *others[:1], *named)
    return fields | {"reply_to": reply_to or _number(row.get("reply_number"))}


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
