"""Twitter and Bluesky messages as records.

Each function takes one decoded message, and gives nothing for one that holds no post, such as a
like or a keep-alive. A malformed post is a Rejected at `origin`; its neighbours are kept.
"""

from polarwatch.ingest.posts.bluesky import bluesky_records, is_bluesky
from polarwatch.ingest.posts.messages import EPOCH, Json
from polarwatch.ingest.posts.recognition import is_twitter, is_twitter_app
from polarwatch.ingest.posts.twitter import (
    is_retweet,
    mentions_in,
    numbered,
    text_and_mentions,
    time_in_tweet_id,
    twitter_records,
)

__all__ = [
    "EPOCH",
    "Json",
    "bluesky_records",
    "is_bluesky",
    "is_retweet",
    "is_twitter",
    "is_twitter_app",
    "mentions_in",
    "numbered",
    "text_and_mentions",
    "time_in_tweet_id",
    "twitter_records",
]
