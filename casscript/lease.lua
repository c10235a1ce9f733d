-- Ends a lease and, if the caller still held it, runs swap.lua on its key.
-- The wrapper defines swap as that script.
--
-- KEYS[1]: the key.
-- KEYS[2]: its lease.
-- ARGV:    as for swap.lua, with the holder's token last.
-- Reply:   as for swap.lua. Without the lease, the key is refused.
if redis.call('GET', KEYS[2]) ~= ARGV[#ARGV] then
  return {0, 1}
end
redis.call('DEL', KEYS[2])
return swap({KEYS[1]}, ARGV)
