-- Calls on the catalog and the feed alone.
--
-- On a cluster these keys are not in a mailbox's slot, so a transaction first promises its change
-- here, then commits, then publishes the promise. If it dies in between, the mailbox's next
-- transaction publishes for it, or else a reader does. So each change is published once, in order.

local OVERDUE, MOST_PROMISES = 1000, 256
local FILLED = 'f'

local catalog, feed = KEYS[1], KEYS[2]
local action = ARGV[1]

-- Answers the members between two bounds, the promises whose makers may have died, and whether the
-- search for mailboxes of the first format is done.
if action == 'list' then
  local overdue = {}
  for _, promise in ipairs(redis.call('ZRANGEBYLEX', catalog, '[p', '(q', 'LIMIT', 0, MOST_PROMISES)) do
    local _, _, made_at = struct.unpack('>sc' .. ID_BYTES .. 'd', promise)
    if math.abs(now - made_at) >= OVERDUE then overdue[#overdue + 1] = promise end
  end
  local members = redis.call('ZRANGEBYLEX', catalog, ARGV[2], ARGV[3], 'LIMIT', 0, ARGV[4])
  return {now, members, overdue, redis.call('ZSCORE', catalog, FILLED) and 1 or 0}
end

-- A server that is out of memory refuses only a script whose first write adds.
redis.call('ZREM', catalog, '')

-- The id of a promise's transaction, and its change.
local function read(promise)
  local _, id, _, _, change_at = struct.unpack('>sc' .. ID_BYTES .. 'dd', promise)
  return id, string.sub(promise, change_at)
end

local function publish(name, id)
  local promises = members_of(catalog, 'p', name)
  for _, promise in ipairs(promises) do
    local owner, change = read(promise)
    if owner == id then
      -- An erasure leaves no version for the next transaction to name.
      for _, earlier in ipairs(string.sub(change, 1, 1) == MADE and promises or {}) do
        local _, erasure = read(earlier)
        if string.sub(erasure, 1, 1) == ERASED then
          redis.call('ZREM', catalog, earlier)
          apply(catalog, feed, name, erasure)
        end
      end
      redis.call('ZREM', catalog, promise)
      apply(catalog, feed, name, change)
    end
  end
end

local function withdraw(name, id)
  for _, promise in ipairs(members_of(catalog, 'p', name)) do
    if read(promise) == id then redis.call('ZREM', catalog, promise) end
  end
end

if action == 'promise' then
  local name, id, seen, deadline, change = unpack(ARGV, 2)
  publish(name, seen)
  withdraw(name, id)
  redis.call('ZADD', catalog, 0, 'p' .. name .. '\0' .. id .. struct.pack('>dd', now, deadline) .. change)
elseif action == 'publish' then
  publish(ARGV[2], ARGV[3])
elseif action == 'withdraw' then
  withdraw(ARGV[2], ARGV[3])
elseif action == 'drop' then
  redis.call('ZREM', catalog, ARGV[2])

-- What a scan has found, or has not: the labels of a mailbox that nobody has seen, then names.
elseif action == 'found' then
  for at = 3, #ARGV do
    if not members_of(catalog, 'n', ARGV[at])[1] then relabel(catalog, ARGV[at], ARGV[2]) end
  end
elseif action == 'gone' then
  for at = 3, #ARGV do
    if redis.call('ZSCORE', catalog, 'n' .. ARGV[at] .. '\0' .. ARGV[2]) then relabel(catalog, ARGV[at]) end
  end
elseif action == 'searched' then
  redis.call('ZREMRANGEBYLEX', catalog, '[c', '(d')
  redis.call('ZADD', catalog, 0, ARGV[2] and 'c' .. ARGV[2] or FILLED)
end
