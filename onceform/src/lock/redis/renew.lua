-- Extends the holder's lease. Returns whether the place still held the lock.
if split(redis.call('GET', holder)) ~= place then
  return 0
end
return redis.call('PEXPIRE', holder, lease)
