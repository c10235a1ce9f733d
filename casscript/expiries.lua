-- KEYS:  the keys, of any type.
-- Reply: the PEXPIRETIME of each key.
local call, reply = redis.call, {}
for i = 1, #KEYS do
  reply[i] = call('PEXPIRETIME', KEYS[i])
end
return reply
