-- What the interpreter is trained on. It shares no code with timed.lua. Takes a number of rounds.

local function word_counts(size)
  local words = {}
  for i = 1, size do
    words[#words + 1] = string.char(97 + i % 7, 97 + i * i % 23) .. i % 13
  end
  local counts, distinct = {}, {}
  for word in table.concat(words, " "):gmatch("%w+") do
    counts[word] = (counts[word] or 0) + 1
  end
  for word, count in pairs(counts) do
    table.insert(distinct, string.format("%s=%d", word:upper(), count))
  end
  table.sort(distinct, function(a, b) return a > b end)
  return #distinct
end

local Account = {}
Account.__index = Account

function Account.open(name) return setmetatable({name = name, balance = 0, log = {}}, Account) end

function Account:pay(amount)
  if self.balance + amount < 0 then return false end
  self.balance = self.balance + amount
  self.log[#self.log + 1] = {amount = amount, after = self.balance}
  return true
end

local function ledger(size)
  local accounts, refused = {}, 0
  for i = 1, 50 do accounts[i] = Account.open("account " .. i) end
  for i = 1, size do
    if not accounts[i * 31 % 50 + 1]:pay(i * 17 % 101 - 48) then refused = refused + 1 end
  end
  for _, account in ipairs(accounts) do
    for _, entry in ipairs(account.log) do refused = refused + entry.after // 100 end
  end
  return refused
end

local function heat(size)
  local grid = {}
  for y = 1, size do
    grid[y] = {}
    for x = 1, size do grid[y][x] = math.sqrt(x * y) end
  end
  for _ = 1, 8 do
    for y = 2, size - 1 do
      local above, row, below = grid[y - 1], grid[y], grid[y + 1]
      for x = 2, size - 1 do
        row[x] = (above[x] + below[x] + row[x - 1] + row[x + 1]) / 4 - row[x] * 0.01
      end
    end
  end
  return math.floor(grid[2][2])
end

local function insert(node, key)
  if node == nil then return {key = key} end
  if key < node.key then
    node.left = insert(node.left, key)
  elseif key ~= node.key then
    node.right = insert(node.right, key)
  end
  return node
end

local function visit(node, action)
  if not node then return end
  visit(node.left, action)
  action(node.key)
  visit(node.right, action)
end

local function search_tree(size)
  local root, sum = nil, 0
  for i = 1, size do root = insert(root, i * 7919 % 10007) end
  visit(root, function(key) sum = sum + key end)
  return sum
end

local function edit_distance(a, b)
  local row = {}
  for j = 0, #b do row[j] = j end
  for i = 1, #a do
    local corner, letter = row[0], a:sub(i, i)
    row[0] = i
    local j = 1
    while j <= #b do
      local cost = letter:byte() == b:byte(j) and 0 or 1
      corner, row[j] = row[j], math.min(row[j] + 1, row[j - 1] + 1, corner + cost)
      j = j + 1
    end
  end
  return row[#b]
end

local total = 0
for _ = 1, tonumber(arg[1]) do
  total = total + word_counts(6000) + ledger(15000) + heat(100) + search_tree(5000)
  total = total + edit_distance(("kitten"):rep(30), ("sitting"):rep(30))
end
print(total)
