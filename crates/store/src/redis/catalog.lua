-- The two store-wide keys. Both scripts start with these functions.
--
-- The feed is a capped stream. The catalog is a sorted set, in which a member's first byte says
-- what it is. No name or label has a control character.
--   n NAME \0 LABELS   a mailbox, and its labels, each ended by \n
--   l LABEL \0 NAME    one of its labels
--   p NAME \0 ...      on a cluster, a change that a transaction has promised (see catalog_calls.lua)
--   c PROGRESS         how far the search for mailboxes of the first format has got
--   f                  that search is done

local ID_BYTES = 8
local MADE, RELABELLED, SAVED, ERASED = 'm', 'l', 's', 'e'

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function members_of(catalog, kind, name)
  return redis.call('ZRANGEBYLEX', catalog, '[' .. kind .. name .. '\0', '(' .. kind .. name .. '\1')
end

-- With no labels, the mailbox is no longer listed.
local function relabel(catalog, name, labels)
  for _, entry in ipairs(members_of(catalog, 'n', name)) do
    redis.call('ZREM', catalog, entry)
    for label in string.gmatch(string.sub(entry, #name + 3), '([^\n]*)\n') do
      redis.call('ZREM', catalog, 'l' .. label .. '\0' .. name)
    end
  end
  if not labels then return end
  redis.call('ZADD', catalog, 0, 'n' .. name .. '\0' .. labels)
  for label in string.gmatch(labels, '([^\n]*)\n') do
    redis.call('ZADD', catalog, 0, 'l' .. label .. '\0' .. name)
  end
end

local function add_to_feed(feed, name, news, ...)
  redis.call('XADD', feed, 'MAXLEN', FEED_KEPT, '*', 'mailbox', name, 'news', news, ...)
end

-- A change is its kind, the labels, \0, and the news for the feed, if there is any.
local function apply(catalog, feed, name, change)
  local kind, labels, news_at = struct.unpack('c1s', change)
  if kind ~= SAVED then relabel(catalog, name, kind ~= ERASED and labels) end
  if news_at <= #change then add_to_feed(feed, name, string.sub(change, news_at)) end
end
