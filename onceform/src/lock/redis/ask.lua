-- Takes the lock, or renews or joins the line. Returns the place's fence, and the milliseconds
-- that another holder has left.
local left, last_fence = KEYS[4], KEYS[5]

-- The clock carries fences over a loss of data, and the counter over a clock that steps back.
local function next_fence()
  local now = micros()
  local fence = string.format('%d', now)
  local last = tonumber(redis.call('SET', last_fence, fence, 'GET')) or 0
  if last >= now then
    fence = string.format('%d', last + 1)
    redis.call('SET', last_fence, fence)
  end
  return fence
end

local first, fence
if redis.call('EXISTS', holder, line, left) > 0 then
  if redis.call('EXISTS', left) == 1 then
    return false
  end
  first, fence = split(redis.call('GET', holder))
  if not first then
    first, fence = hand_on()
  end
end

if not first or first == place then
  fence = fence or next_fence()
  redis.call('SET', holder, place .. ' ' .. fence, 'PX', lease)
  return { fence, 0 }
end

fence = split(redis.call('HGET', waiters, place))
if not fence then
  fence = next_fence()
  redis.call('RPUSH', line, place)
end
redis.call('HSET', waiters, place, string.format('%s %d', fence, micros() / 1000 + lease))
-- A line whose waiters have all died goes too.
if redis.call('PTTL', line) < tonumber(lease) then
  redis.call('PEXPIRE', line, 2 * lease)
  redis.call('PEXPIRE', waiters, 2 * lease)
end
return { fence, math.max(redis.call('PTTL', holder), 1) }
