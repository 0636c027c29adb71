"""HTTP Live Streaming (RFC 8216). Its media segments are called chunks here, as "segment" is
already the name of a cue on its way through Kafka."""
