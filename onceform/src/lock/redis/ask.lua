-- Renews the place or joins the line. Returns its fence, and how long the holder ahead has left.
if redis.call('EXISTS', left) == 1 then
  return false
end

local is_new = redis.call('HSET', leases, place, now + lease) == 1
local fence = not is_new and tonumber(redis.call('ZSCORE', line, place))
if not fence then
  -- The clock carries fences over a loss of data, and the counter over a clock that steps back.
  fence = math.max(micros, (tonumber(redis.call('GET', last_fence)) or 0) + 1)
  local digits = string.format('%d', fence)
  redis.call('SET', last_fence, digits)
  redis.call('ZADD', line, digits, place)
end
keep_line()

local _, remaining = advance(false)
return { fence, remaining }
