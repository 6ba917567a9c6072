#!lua flags=no-writes
-- Answers with a record and the milliseconds that it has left.
return { redis.call('GET', KEYS[1]), redis.call('PTTL', KEYS[1]) }
