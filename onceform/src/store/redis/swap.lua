-- Compare-and-set, for what SET can't do on this server. Answers with the record that it found.
-- ARGV: the expected record, the new one, and its life in milliseconds. An empty record means none.
local found = redis.call('GET', KEYS[1])
if (found or '') == ARGV[1] then
  if ARGV[2] == '' then
    redis.call('DEL', KEYS[1])
  else
    redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
  end
end
return found
