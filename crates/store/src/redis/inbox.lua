-- A busy mailbox's inbox: an append guarded by a counter. Each save says how much may be appended
-- with no transaction, and the next transaction folds those items into the records.
--
-- Its fields in the mailbox's hash:
--   #inbox     a token that tells the mailbox from others of its name, its numbers, and what is left of its allowance
--   #+NUMBER   an item
--   #=RANGE    an item has claimed this range of keys, which no other may
--   #@ID       the number that an append got, so that a repeat of it is harmless
--   #folded    the ids of the folded appends whose numbers are still known, oldest first

local Inbox = {}
local INBOX, ITEM = '>c' .. ID_BYTES .. 'dddddd', '>c' .. ID_BYTES .. 'ddI4c0'
local APPENDS_REMEMBERED = 2048

function Inbox.read(stored)
  if not stored or #stored ~= struct.size(INBOX) then return nil end
  local it = {}
  it.token, it.forgotten, it.folded, it.last, it.messages, it.bytes, it.largest = struct.unpack(INBOX, stored)
  -- A damaged count must not keep the server in a loop.
  return it.folded <= it.last and it.last < it.folded + 2 ^ 16 and it.last < 2 ^ 46 and it or nil
end

local function pack_inbox(it)
  return struct.pack(INBOX, it.token, it.forgotten, it.folded, it.last, it.messages, it.bytes, it.largest)
end

-- An item as it is stored. The client reads this form too.
local function item_at(records, number)
  return redis.call('HGET', records, '#+' .. number) or ''
end

function Inbox.list(records, inbox, into)
  for number = inbox.folded + 1, inbox.last do into[#into + 1] = item_at(records, number) end
end

function Inbox.number_of(records, id)
  return redis.call('HGET', records, '#@' .. id)
end

function Inbox.takes(records, inbox, size, range)
  return inbox.messages > 0 and size <= inbox.bytes and size <= inbox.largest
    and (range == '' or redis.call('HEXISTS', records, '#=' .. range) == 0)
end

function Inbox.push(records, inbox, id, at, size, range, item)
  inbox.last, inbox.messages, inbox.bytes = inbox.last + 1, inbox.messages - 1, inbox.bytes - size
  redis.call('HSET', records, '#inbox', pack_inbox(inbox), '#busy', now, '#@' .. id, inbox.last,
    '#+' .. inbox.last, struct.pack(ITEM, id, at, size, #range, range) .. item)
  if range ~= '' then redis.call('HSET', records, '#=' .. range, '') end
end

-- Charges the items after `number` to a new allowance. False if it does not cover them.
function Inbox.spend(records, inbox, number, room)
  for late = number + 1, inbox.last do
    local _, _, size = struct.unpack(ITEM, item_at(records, late))
    room.messages, room.bytes = room.messages - 1, room.bytes - size
    if room.messages < 0 or room.bytes < 0 or size > room.largest then return false end
  end
  return true
end

local function forget_appends(records, ids)
  for first = 1, #ids, ID_BYTES do
    redis.call('HDEL', records, '#@' .. string.sub(ids, first, first + ID_BYTES - 1))
  end
end

-- Removes the items up to `number`, which a transaction has put among the records.
function Inbox.drop_folded(records, inbox, number)
  if number == inbox.folded then return end
  local ids = {redis.call('HGET', records, '#folded') or ''}
  for folded = inbox.folded + 1, number do
    local id, _, _, range = struct.unpack(ITEM, item_at(records, folded))
    redis.call('HDEL', records, '#+' .. folded, '#=' .. range)
    ids[#ids + 1] = id
  end
  ids = table.concat(ids)
  local excess = math.max(#ids - APPENDS_REMEMBERED * ID_BYTES, 0)
  if excess > 0 then
    local newest = Inbox.number_of(records, string.sub(ids, excess - ID_BYTES + 1, excess))
    inbox.forgotten = tonumber(newest) or number
    forget_appends(records, string.sub(ids, 1, excess))
  end
  redis.call('HSET', records, '#folded', string.sub(ids, excess + 1))
end

function Inbox.open(records, inbox, folded, last, room)
  inbox.folded, inbox.last = folded, last
  inbox.messages, inbox.bytes, inbox.largest = room.messages, room.bytes, room.largest
  redis.call('HSET', records, '#inbox', pack_inbox(inbox))
  return inbox
end

-- It must be empty.
function Inbox.close(records)
  forget_appends(records, redis.call('HGET', records, '#folded') or '')
  redis.call('HDEL', records, '#inbox', '#folded', '#busy')
  return nil
end
