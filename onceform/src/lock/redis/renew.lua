-- Nobody passes a place without removing it, so one that is still there has held the lock throughout.
if not redis.call('ZSCORE', line, place) then
  return 0
end
redis.call('HSET', leases, place, now + lease)
keep_line()
return 1
