-- Applies one action to each key that is still as it was captured.
--
-- KEYS:    the keys.
-- ARGV[1]: the action: set, fill, delete, expire or shorten.
-- ARGV[2]: '1' if the captured expiry is compared as well as the value.
-- ARGV[3]: the time for all keys, or '' if each has its own. For fill and
--          shorten it is a lifetime; otherwise an expiry, or '-1' for none.
-- Then, for each key, those of these that the above call for:
--          captured value, captured expiry, new value, time.
-- Reply:   the expiry given to fills (else 0), then the position of each key
--          that was refused.
--
-- Values are only ever compared and passed on. They never become Lua numbers.
local call, KEYS, ARGV = redis.call, KEYS, ARGV
local action, compareExpiry, shared = ARGV[1], ARGV[2] == '1', ARGV[3]
local reply, at = {0}, 4

if action == 'fill' then
  local now = call('TIME')
  local expiry = now[1] * 1000 + math.floor(now[2] / 1000) + shared
  reply[1] = expiry - expiry % 128 -- MarkSpan
  expiry = string.format('%.0f', reply[1])
  for i = 1, #KEYS do
    if not call('SET', KEYS[i], ARGV[i + 3], 'NX', 'PXAT', expiry) then
      reply[#reply + 1] = i
    end
  end
  return reply
end

-- MGET gives false for an absent key and for another type. Neither equals a string.
local current = call('MGET', unpack(KEYS))
for i = 1, #KEYS do
  local key, value, time = KEYS[i], nil, shared
  local same = current[i] == ARGV[at]
  at = at + 1
  if compareExpiry then
    same = same and call('PEXPIRETIME', key) == tonumber(ARGV[at])
    at = at + 1
  end
  if action == 'set' then
    value, at = ARGV[at], at + 1
  end
  if shared == '' then
    time, at = ARGV[at], at + 1
  end

  if not same then
    reply[#reply + 1] = i
  elseif value and time ~= '-1' then
    call('SET', key, value, 'PXAT', time)
  elseif value then
    call('SET', key, value)
  elseif action == 'delete' then
    call('DEL', key)
  elseif action == 'shorten' then
    call('PEXPIRE', key, time, 'LT')
  elseif time ~= '-1' then
    call('PEXPIREAT', key, time)
  else
    call('PERSIST', key)
  end
end
return reply
