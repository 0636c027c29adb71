"""RSS documents for a `Website` to serve."""

from email.utils import format_datetime
from xml.sax.saxutils import escape

NAMESPACES = (
    'xmlns:content="http://purl.org/rss/1.0/modules/content/" '
    'xmlns:media="http://search.yahoo.com/mrss/" '
    'xmlns:podcast="https://podcastindex.org/namespace/1.0"'
)


def item(guid=None, *paragraphs, title=None, time=None, link=None, extra=""):
    html = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)
    fields = {
        "guid": guid,
        "title": title,
        "link": link,
        "pubDate": time and format_datetime(time),
        "content:encoded": html,
    }
    tags = "".join(f"<{tag}>{escape(text)}</{tag}>" for tag, text in fields.items() if text)
    return f"<item>{tags}{extra}</item>"


def transcript(url, kind="text/vtt"):
    return f'<podcast:transcript url="{url}" type="{kind}"/>'


def audio(url):
    return f'<enclosure url="{url}" type="audio/mpeg" length="1"/>'


def rss(*items):
    channel = f"<channel><title>News</title>{''.join(items)}</channel>"
    return f'<?xml version="1.0"?><rss version="2.0" {NAMESPACES}>{channel}</rss>'.encode()
