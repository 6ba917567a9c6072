-- Removes the place and hands the lock on. Returns whether the place was in the line.
if ARGV[4] == 'unanswered' then
  -- A request to join may still be on its way, and must find that it is too late.
  redis.call('SET', left, '', 'PX', lease)
end

local rank = redis.call('ZRANK', line, place)
if not rank then
  return 0
end
redis.call('ZREM', line, place)
redis.call('HDEL', leases, place)
if rank == 0 then
  advance(true)
end
return 1
