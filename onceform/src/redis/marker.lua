#!lua flags=allow-oom
-- Answers with the marker, which becomes ARGV[1] if there is none.
return redis.call('SET', KEYS[1], ARGV[1], 'NX', 'GET') or ARGV[1]
