-- The items of RSS feeds that have been sent, by hashes of their guids and links.
CREATE TABLE feed_items (source text NOT NULL, key text NOT NULL, PRIMARY KEY (source, key));

-- The account that each Bluesky handle named when it was first looked up.
CREATE TABLE bluesky_handles (handle text PRIMARY KEY, did text NOT NULL);
