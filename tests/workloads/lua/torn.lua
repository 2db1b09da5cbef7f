-- Two chains that share no function take turns, so a stack that mixes them was torn. Each goes
-- through C, a protected call that fails, a tail call, a coroutine and freshly loaded code.
local bridge = require("bridge")

local template = [[
local bridge = ...
local function X6(n) local sum = 0 for i = 1, n do sum = sum + i end return sum end
local function X5() X6(20) coroutine.yield() X6(20) error() end
local function X4() pcall(X5) end
local function X3() local step = coroutine.wrap(X4) step() step() end
local function X2() return X3() end
local function X1() bridge.X(X2) end
for _ = 1, 200 do X1() end
]]

local sources = {outer = template:gsub("X", "outer"), inner = template:gsub("X", "inner")}
local kept = {}
print("READY")
io.stdout:flush()
while true do
  for name, source in pairs(sources) do
    local chunk = arg[1] == "reload" and load(source, "=" .. name) or kept[name]
    kept[name] = chunk or load(source, "=" .. name)
    kept[name](bridge)
  end
end
