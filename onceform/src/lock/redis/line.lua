-- The start of every lock script.
--   holder   'PLACE FENCE', which expires with its lease
--   line     the waiting places, in order
--   waiters  for each of those, 'FENCE MILLISECOND', at which it lapses
-- A place's name is its listener's 22 characters, then a number.
local holder, line, waiters = KEYS[1], KEYS[2], KEYS[3]
local place, lease, channel_prefix = ARGV[1], ARGV[2], ARGV[3]

local function split(pair)
  return string.match(pair or '', '(%S+) (%S+)')
end

local function micros()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end

-- Gives the lock to the first live waiter, for what is left of its own lease, and wakes it.
local function hand_on()
  while true do
    local first = redis.call('LPOP', line)
    if not first then
      return
    end
    local fence, lapses = split(redis.call('HGET', waiters, first))
    redis.call('HDEL', waiters, first)
    if lapses and lapses * 1000 > micros() then
      redis.call('SET', holder, first .. ' ' .. fence, 'PXAT', lapses)
      redis.call('PUBLISH', channel_prefix .. first:sub(1, 22), first:sub(23) .. ' ' .. fence)
      return first, fence
    end
  end
end

