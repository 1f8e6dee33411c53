-- Compare and apply, on one mailbox's ordered records. It knows nothing of mail.
--
-- KEYS[1] is a hash of the records, with three fields of this script's own:
--   #format    the version of the stored format
--   #versions  the random ids of the latest transactions, newest first; the first is "the version"
--   #turn      the transaction that others must let finish, because it has lost before
-- KEYS[2] is a sorted set of the records' keys, for ranges.
--
-- The answer is {status, the server's time in ms, details}.

local FORMAT, FIRST_FORMAT = '2', '1' -- A save upgrades the first, whose own script then refuses it.
local ROOT, ID_BYTES, VERSIONS_KEPT = 'n', 8, 64
local CHUNK = 1000 -- Lua unpacks only so many values at once. Even, so that pairs stay together.

local records, index = KEYS[1], KEYS[2]
local action, seen, id = ARGV[1], ARGV[2], ARGV[3]
local writes = action == 'save' or action == 'erase'

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local format, versions, turn = unpack(redis.call('HMGET', records, '#format', '#versions', '#turn'))
if format and format ~= FORMAT and format ~= FIRST_FORMAT then
  return {'format', now, {format}}
elseif not (format and versions) and redis.call('EXISTS', records) == 1 then
  return {'damaged', now, {}}
end
versions = versions or ''

local rival_since, has_turn
if turn and #turn == 24 + ID_BYTES then
  local since, from, to, owner = struct.unpack('>dddc' .. ID_BYTES, turn)
  has_turn = owner == id
  if not has_turn and from <= now and now < to then rival_since = since end
end

-- Turns the caller away, with what it needs to start again. If it asked for the turn, it gets it
-- unless an older transaction has it, so that nobody loses for ever.
local function refuse(status)
  local since, hold = tonumber(ARGV[4]), tonumber(ARGV[5])
  if since and versions ~= '' and (not rival_since or since < rival_since) then
    redis.call('HSET', records, '#turn', struct.pack('>ddd', since, now, now + hold) .. id)
  elseif rival_since then
    status = 'wait'
  end
  return {status, now, {versions, redis.call('HGET', records, ROOT) or ''}}
end

if string.sub(versions, 1, ID_BYTES) ~= seen then
  -- The same request again, after a lost reply.
  if writes and string.find(versions, id, 1, true) then return {'done', now, {}} end
  return refuse('stale')
elseif writes and rival_since then
  return refuse('stale')
end

-- From ARGV[6]: the command, two bounds and a limit for each range. Answers key, value, key, ...
-- with an empty key after each range.
if action == 'read' then
  local rows = {}
  for at = 6, #ARGV, 4 do
    local keys = redis.call(ARGV[at], index, ARGV[at + 1], ARGV[at + 2], 'LIMIT', 0, ARGV[at + 3])
    for _, key in ipairs(keys) do
      rows[#rows + 1] = key
      rows[#rows + 1] = redis.call('HGET', records, key) or ''
    end
    rows[#rows + 1] = ''
  end
  return {'done', now, rows}
end

-- ARGV[6] ranges, as pairs of bounds, that the caller took to be empty.
local at = 7 + 2 * ARGV[6]
for bound = 7, at - 1, 2 do
  if redis.call('ZLEXCOUNT', index, ARGV[bound], ARGV[bound + 1]) > 0 then
    return refuse('misguessed')
  end
end

if action == 'erase' then
  redis.call('DEL', records, index)
  return {'done', now, {}}
end

-- Then the root, a number of keys to delete, those keys, and pairs of key and value. A script that
-- fails is not undone, so the index goes first: the hash is known to be a hash. And a server that
-- is out of memory refuses only a first write that adds, so mail can still be taken from it.
if action == 'save' then
  local first_put = at + 2 + ARGV[at + 1]
  if versions == '' then
    redis.call('HSET', records, '#format', FORMAT)
    redis.call('DEL', index)
  end
  for first = at + 2, first_put - 1, CHUNK do
    local last = math.min(first + CHUNK, first_put) - 1
    redis.call('ZREM', index, unpack(ARGV, first, last))
    redis.call('HDEL', records, unpack(ARGV, first, last))
  end
  local history = id .. string.sub(versions, 1, ID_BYTES * (VERSIONS_KEPT - 1))
  -- At least once, for the root.
  for first = first_put, math.max(#ARGV, first_put), CHUNK do
    local last, members = math.min(first + CHUNK - 1, #ARGV), {}
    for key = first, last, 2 do
      members[key - first + 1], members[key - first + 2] = '0', ARGV[key]
    end
    if members[1] then redis.call('ZADD', index, unpack(members)) end
    redis.call('HSET', records, '#versions', history, ROOT, ARGV[at], unpack(ARGV, first, last))
  end
  if format == FIRST_FORMAT then redis.call('HSET', records, '#format', FORMAT) end
end
if has_turn or (turn and writes) then redis.call('HDEL', records, '#turn') end
return {'done', now, {}}
