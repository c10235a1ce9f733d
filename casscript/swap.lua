-- Applies one action to each key that is still as it was captured.
--
-- KEYS:    the keys.
-- ARGV[1]: the action: set, patch, fill, delete, expire or shorten.
-- ARGV[2]: flags. 'v': the captured value is compared. 'e': the captured expiry is.
--          'r': the time only postpones an expiry, and adds none.
-- ARGV[3]: the time for all keys, or '' if each has its own. For fill and
--          shorten it is a lifetime; otherwise an expiry, '-1' for none, or '0' to keep it.
-- ARGV[4]: likewise, the offset of a patch.
-- Then, for each key, those of these that the above call for:
--          captured value, captured expiry, new bytes, time, offset.
-- Reply:   the expiry given to fills, else 0. If keys were refused, an array of
--          that and their positions. Redis sends a number much faster.
--
-- Values are only ever compared and passed on. They never become Lua numbers.
local call, KEYS, ARGV = redis.call, KEYS, ARGV
local action, sharedTime, sharedOffset = ARGV[1], ARGV[3], ARGV[4]
local reply, at = nil, 5

if action == 'fill' then
  local now = call('TIME')
  local expiry = now[1] * 1000 + math.floor(now[2] / 1000) + sharedTime
  expiry = expiry - expiry % 128 -- FillGrain
  local spelled = string.format('%.0f', expiry)
  for i = 1, #KEYS do
    if not call('SET', KEYS[i], ARGV[i + 4], 'NX', 'PXAT', spelled) then
      reply = reply or {expiry}
      reply[#reply + 1] = i
    end
  end
  return reply or expiry
end

local compareValue, compareExpiry, renew = ARGV[2]:find('v'), ARGV[2]:find('e'), ARGV[2]:find('r')
local writes = action == 'set' or action == 'patch'
-- MGET gives false for an absent key and for another type. Neither equals a string.
local current = call('MGET', unpack(KEYS))
for i = 1, #KEYS do
  local key, bytes, time, offset = KEYS[i], '', sharedTime, sharedOffset
  local same = current[i]
  if compareValue then
    same = same == ARGV[at]
    at = at + 1
  end
  if compareExpiry then
    same = same and call('PEXPIRETIME', key) == tonumber(ARGV[at])
    at = at + 1
  end
  if writes then
    bytes, at = ARGV[at], at + 1
  end
  if time == '' then
    time, at = ARGV[at], at + 1
  end
  if offset == '' then
    offset, at = ARGV[at], at + 1
  end

  if not same then
    reply = reply or {0}
    reply[#reply + 1] = i
  elseif action == 'delete' then
    call('DEL', key)
  elseif action == 'shorten' then
    call('PEXPIRE', key, time, 'LT')
  elseif action == 'set' and time == '-1' then
    call('SET', key, bytes)
  else
    if action == 'set' then
      call('SET', key, bytes, 'KEEPTTL')
    elseif bytes ~= '' then
      call('SETRANGE', key, offset, bytes)
    end
    if time == '-1' then
      call('PERSIST', key)
    elseif renew then
      call('PEXPIREAT', key, time, 'GT') -- no TTL counts as an infinite one
    elseif time ~= '0' then
      call('PEXPIREAT', key, time)
    end
  end
end
return reply or 0
