-- Books time on a list's load cap. The key holds when the last booking ends.
--
-- KEYS[1]: the list's cap.
-- ARGV[1]: how long the booking lasts, in microseconds.
-- ARGV[2]: the longest wait that the caller accepts, in microseconds.
-- Reply:   the wait in microseconds. If that is too long, nothing is booked.
local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]
local start = math.max(now, tonumber(redis.call('GET', KEYS[1])) or 0)
if start - now <= tonumber(ARGV[2]) then
  local finish = start + ARGV[1]
  redis.call('SET', KEYS[1], string.format('%.0f', finish), 'PX', math.ceil((finish - now) / 1000) + 1)
end
return start - now
