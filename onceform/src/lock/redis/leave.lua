-- Releases the lock and hands it on, or leaves the line. Returns whether the place held the lock.
local left = KEYS[4]
if left then
  -- A request to join may still be on its way, and must find that it is too late.
  redis.call('SET', left, '', 'PX', lease)
end

if split(redis.call('GET', holder)) == place then
  if not hand_on() then
    redis.call('DEL', holder)
  end
  return 1
end
if redis.call('HDEL', waiters, place) == 1 then
  redis.call('LREM', line, -1, place)
end
return 0
