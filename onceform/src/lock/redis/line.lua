-- The start of every lock script. `line` orders places by fence, and `leases` holds the
-- millisecond at which each lapses. A place's name is its listener's 22 characters, then a number.
local line, leases, last_fence, left = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local place, lease, channel_prefix = ARGV[1], tonumber(ARGV[2]), ARGV[3]

local time = redis.call('TIME')
local micros = time[1] * 1000000 + time[2]
local now = math.floor(micros / 1000)

-- Keeps both keys for as long as the lease, so that a line whose places all died goes too.
local function keep_line()
  if redis.call('PTTL', line) < lease then
    redis.call('PEXPIRE', line, 2 * lease)
    redis.call('PEXPIRE', leases, 2 * lease)
  end
end

-- Drops lapsed places from the front, and wakes the first live one if it is newly first.
-- Returns that place and the milliseconds it has left.
local function advance(moved)
  while true do
    local first = redis.call('ZRANGE', line, '0', '0')[1]
    if not first or first == place then
      return first, 0
    end
    local remaining = (tonumber(redis.call('HGET', leases, first)) or 0) - now
    if remaining > 0 then
      if moved then
        local fence = tonumber(redis.call('ZSCORE', line, first))
        redis.call('PUBLISH', channel_prefix .. first:sub(1, 22), string.format('%s %d', first:sub(23), fence))
      end
      return first, remaining
    end
    redis.call('ZREM', line, first)
    redis.call('HDEL', leases, first)
    moved = true
  end
end

