-- What the interpreter is timed on. It shares no code with training.lua. Takes a number of rounds.

local function encode(value, out)
  if type(value) == "table" then
    out[#out + 1] = "{"
    for key, item in pairs(value) do
      out[#out + 1] = key .. ":"
      encode(item, out)
    end
    out[#out + 1] = "}"
  else
    out[#out + 1] = string.format("%s,", value)
  end
  return out
end

local function serialise(count)
  local people = {}
  for id = 1, count do people[id] = {id = id, name = "p" .. id, tags = {"a", "b", id % 9}} end
  local text, digits = table.concat(encode(people, {})), 0
  for number in text:gmatch("%d+") do digits = digits + #number end
  return digits
end

local Heap = {}
Heap.__index = Heap

function Heap:push(item)
  local at = #self + 1
  while at > 1 and item.cost < self[at // 2].cost do
    self[at] = self[at // 2]
    at = at // 2
  end
  self[at] = item
end

function Heap:pop()
  local top, last, at = self[1], table.remove(self), 1
  while at * 2 <= #self do
    local child = at * 2
    if child < #self and self[child + 1].cost < self[child].cost then child = child + 1 end
    if last.cost <= self[child].cost then break end
    self[at], at = self[child], child
  end
  if #self > 0 then self[at] = last end
  return top
end

local function shortest_paths(nodes)
  local heap, done, sum = setmetatable({}, Heap), {}, 0
  heap:push({node = 1, cost = 0})
  while #heap > 0 do
    local nearest = heap:pop()
    if not done[nearest.node] then
      done[nearest.node], sum = true, sum + nearest.cost
      for edge = 1, 3 do
        heap:push({node = (nearest.node * edge + 1) % nodes + 1, cost = nearest.cost + edge})
      end
    end
  end
  return sum
end

local function orbits(steps)
  local bodies = {}
  for i = 1, 6 do bodies[i] = {x = i * 1.5, y = i * i * 0.5, vx = 0.0, vy = 0.1} end
  for _ = 1, steps do
    for i, body in ipairs(bodies) do
      for k = 1, #bodies do
        if k ~= i then
          local dx, dy = bodies[k].x - body.x, bodies[k].y - body.y
          local pull = 0.01 / math.sqrt(dx * dx + dy * dy + 1)
          body.vx, body.vy = body.vx + dx * pull, body.vy + dy * pull
        end
      end
      body.x, body.y = body.x + body.vx, body.y + body.vy
    end
  end
  return math.floor(bodies[1].x)
end

local function queens(size, row, columns)
  if row > size then return 1 end
  local ways = 0
  for column = 1, size do
    local is_safe = true
    for other = 1, row - 1 do
      if columns[other] == column or math.abs(columns[other] - column) == row - other then
        is_safe = false
        break
      end
    end
    if is_safe then
      columns[row] = column
      ways = ways + queens(size, row + 1, columns)
    end
  end
  return ways
end

local function rank(count)
  local scores = {}
  for i = 1, count do scores[i] = {name = ("%x"):format(i * 2654435761 % 65536), points = i % 97} end
  table.sort(scores, function(a, b)
    if a.points == b.points then return a.name < b.name end
    return a.points > b.points
  end)
  return scores[1].name:byte(1)
end

local total = 0
for _ = 1, tonumber(arg[1]) do
  total = total + serialise(1200) + shortest_paths(2500) + orbits(1200) + queens(8, 1, {}) + rank(3000)
end
print(total)
