-- Compare and apply, on one mailbox's ordered records. It knows nothing of mail.
--
-- KEYS[1] is a hash of the records, with fields of this script's own:
--   #format    the version of the stored format
--   #versions  the random ids of the latest transactions, newest first; the first is "the version"
--   #turn      the transaction that others must let finish
--   #busy      when transactions last got in each other's way
--   and those of inbox.lua
-- KEYS[2] is a sorted set of the records' keys, for ranges.
-- KEYS[3] and KEYS[4] are the catalog and the feed. Only writes have them, and none on a cluster.
--
-- The answer is {status, the server's time in ms, the inbox's token if it has room, the last number
-- that it gave out, details}.

local FORMAT, FIRST_FORMAT = '2', '1' -- A save upgrades the first, whose own script then refuses it.
local ROOT, VERSIONS_KEPT = 'n', 64
local CHUNK = 1000 -- Lua unpacks only so many values at once. Even, so that pairs stay together.
local BUSY_FOR = 1000
local MUCH_OLDER = 500 -- Taking the turn from its holder wastes a run, so it needs a clear lead.
local FOLD_EVERY = 128 -- One appender in so many is told to empty the inbox, before it is full.
local TURN = '>dddBc' .. ID_BYTES

local records, index, catalog, feed = unpack(KEYS)
local action, seen, id, wish = unpack(ARGV, 1, 4)
-- `last_seen` is the inbox's last number as the caller saw it; none if it took the inbox to be empty.
local age, hold, alone, last_seen = tonumber(ARGV[5]), tonumber(ARGV[6]), ARGV[7] == '1', tonumber(ARGV[8])
local at = 9
local function next_argument()
  at = at + 1
  return ARGV[at - 1]
end
local writes = action == 'save' or action == 'erase'

local format, versions, turn, busy_at, stored_inbox =
  unpack(redis.call('HMGET', records, '#format', '#versions', '#turn', '#busy', '#inbox'))
local inbox = Inbox.read(stored_inbox)
local is_busy = math.abs(now - (tonumber(busy_at) or 0)) < BUSY_FOR

local function answer(status, details)
  local has_room = inbox and inbox.messages > 0 and inbox.bytes > 0
  return {status, now, has_room and inbox.token or '', inbox and inbox.last or 0, details or {}}
end

if format and format ~= FORMAT and format ~= FIRST_FORMAT then
  return answer('format', {format})
elseif action == 'dump' then
  return answer('done', redis.call('HGETALL', records))
elseif wish ~= 'salvage' and (stored_inbox and not inbox
    or not (format and versions) and redis.call('EXISTS', records) == 1) then
  return answer('damaged')
end
versions = versions or ''

local rival, has_turn
if turn and #turn == struct.size(TURN) then
  local since, from, to, is_alone, owner = struct.unpack(TURN, turn)
  has_turn = owner == id
  if not has_turn and from <= now and now < to then rival = {since = since, is_alone = is_alone == 1} end
end

-- A server that is out of memory refuses only a script whose first write adds. All but new mail
-- and new mailboxes must get through, so that mail can still be taken from it.
local function pass_memory_limit() redis.call('HDEL', records, '') end

local function take_turn()
  pass_memory_limit()
  redis.call('HSET', records, '#turn', struct.pack(TURN, now - age, now, now + hold, alone and 1 or 0, id))
end

local function note_busy()
  pass_memory_limit()
  redis.call('HSET', records, '#busy', now)
end

-- Turns the caller away, with what it needs to start again. If it asked for the turn, it gets it
-- unless a transaction that is not much younger has it, so that nobody loses for ever.
local function refuse(status)
  local wants_turn = versions ~= '' and (wish == 'turn' or wish == 'turn if busy' and is_busy)
  if wants_turn and (not rival or now - age + MUCH_OLDER < rival.since) then
    take_turn()
    if rival or wish == 'turn' then note_busy() end
    status = status .. ', with the turn'
  elseif rival and (wants_turn or writes) then
    note_busy()
    return answer('wait', {versions})
  end
  local state = {versions, redis.call('HGET', records, ROOT) or ''}
  if inbox then Inbox.list(records, inbox, state) end
  return answer(status, state)
end

-- The inbox's token, the item's size, the bounds of a range that must be empty, the item, its time
-- (by default, now), the mailbox's name and the news. Answers the item's number.
if action == 'append' then
  local token, size, low, high, item, sent_at, name, news = unpack(ARGV, at)
  sent_at = tonumber(sent_at) or now
  local number = Inbox.number_of(records, id)
  if number then
    return answer('appended', {number})
  elseif not inbox or inbox.token ~= token or last_seen < inbox.forgotten or string.find(versions, id, 1, true) then
    -- If this is a repeat, there is no telling what became of the first try.
    return answer('unsure')
  elseif not Inbox.takes(records, inbox, tonumber(size), low)
      or low ~= '' and redis.call('ZLEXCOUNT', index, low, high) > 0 then
    return refuse('stale')
  elseif rival and rival.is_alone then
    return answer('wait', {versions})
  end
  redis.call('XLEN', feed)
  Inbox.push(records, inbox, id, sent_at, tonumber(size), low, item)
  add_to_feed(feed, name, news, 'number', inbox.last, 'at', sent_at)
  if has_turn then redis.call('HDEL', records, '#turn') end
  return answer('appended', {tostring(inbox.last), (inbox.last - inbox.folded) % FOLD_EVERY == 0 and 'fold' or nil})
end

if string.sub(versions, 1, ID_BYTES) ~= seen then
  -- The same request again, after a lost reply.
  if writes and string.find(versions, id, 1, true) then return answer('done') end
  return refuse('stale')
elseif writes and rival then
  return refuse('stale')
end

-- The command, two bounds and a limit for each range. Answers key, value, key, ... with an empty
-- key after each range.
if action == 'read' then
  local rows = {}
  for query = at, #ARGV, 4 do
    local command, from, to, limit = unpack(ARGV, query, query + 3)
    for _, key in ipairs(redis.call(command, index, from, to, 'LIMIT', 0, limit)) do
      rows[#rows + 1] = key
      rows[#rows + 1] = redis.call('HGET', records, key) or ''
    end
    rows[#rows + 1] = ''
  end
  if has_turn then take_turn() end
  return answer('done', rows)
end

-- A number of ranges, as pairs of bounds, that the caller took to be empty.
for _ = 1, tonumber(next_argument()) do
  local low, high = next_argument(), next_argument()
  if redis.call('ZLEXCOUNT', index, low, high) > 0 then return refuse('misguessed') end
end

local has_grown = inbox and inbox.last ~= (last_seen or inbox.folded)
if has_grown and (not last_seen or action == 'erase') then
  alone = true
  return refuse('stale')
elseif not writes then
  if has_turn then redis.call('HDEL', records, '#turn') end
  return answer('done')
end

-- The mailbox's name, and its change to the catalog and the feed. On a cluster that change was
-- promised, and readers drop a promise that is not kept by its deadline.
local name, change, deadline = next_argument(), next_argument(), tonumber(next_argument())
if deadline and now > deadline then return refuse('stale') end

-- A script that fails is not undone, so a key of the wrong type must fail it before any write.
if catalog then
  redis.call('ZCARD', catalog)
  redis.call('XLEN', feed)
end

if action == 'erase' then
  redis.call('DEL', records, index)
  if catalog then apply(catalog, feed, name, change) end
  inbox = nil
  return answer('done')
end

-- Whether it gave out numbers, the last number given out, and the inbox's token and allowance.
local gave_numbers, last, token = next_argument() == '1', tonumber(next_argument()), next_argument()
local room = {}
for _, limit in ipairs({'messages', 'bytes', 'largest'}) do room[limit] = tonumber(next_argument()) end
if has_grown and (gave_numbers or not Inbox.spend(records, inbox, last_seen, room)) then
  alone = true
  return refuse('stale')
end

redis.call('ZCARD', index)
if gave_numbers or versions == '' then
  redis.call('HSET', records, '#format', FORMAT)
else
  pass_memory_limit()
  if format == FIRST_FORMAT then redis.call('HSET', records, '#format', FORMAT) end
end
if versions == '' then redis.call('DEL', index) end

-- The root, a number of keys to delete, those keys, and pairs of key and value.
local root, deleted = next_argument(), next_argument()
local first_put = at + deleted
for first = at, first_put - 1, CHUNK do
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
  redis.call('HSET', records, '#versions', history, ROOT, root, unpack(ARGV, first, last))
end

if inbox then Inbox.drop_folded(records, inbox, last_seen or inbox.folded) end
if has_grown or is_busy and catalog then
  inbox = Inbox.open(records, inbox or {token = token, forgotten = last}, last, has_grown and inbox.last or last, room)
elseif inbox or busy_at and not is_busy then
  inbox = Inbox.close(records)
end
if catalog then apply(catalog, feed, name, change) end
if turn then redis.call('HDEL', records, '#turn') end
return answer('done')
