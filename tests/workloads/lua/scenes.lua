-- Usage: lua5.4 scenes.lua SCENE park|spin
-- Each scene leads to `stay`, which prints Lua's own tracebacks, innermost coroutine first, and
-- then waits for input or computes for ever.
local scene, mode = ...
local bridge = require("bridge")
local resumers = {}

local function report()
  print(debug.traceback("STATE", 2))
  for i = #resumers, 1, -1 do
    print(debug.traceback(resumers[i], "STATE", 0))
  end
  print("READY")
  io.stdout:flush()
end

local function stay()
  report()
  local sum = 0
  while mode == "spin" do
    for i = 1, 1000 do sum = (sum * 31 + i) % 1009 end -- SPINS
  end
  io.read() -- PARKS
  os.exit(0)
end

local function resume(body, times)
  resumers[#resumers + 1] = coroutine.running()
  local thread = coroutine.create(body)
  for _ = 1, times do
    assert(coroutine.resume(thread))
  end
end

local scenes, Account = {}, {}

function Account:settle()
  stay()
end

function audit()
  Account:settle()
end

function scenes.plain()
  local books = {check = function() audit() end}
  local function open()
    books.check()
  end
  open()
end

function scenes.through_c()
  bridge.outer(function()
    bridge.inner(function()
      stay()
    end)
  end)
end

function scenes.protected()
  pcall(error, "caught")
  pcall(function()
    xpcall(function()
      table.sort({1, 2}, function()
        stay()
      end)
    end, print)
  end)
end

function scenes.metamethod()
  local lazy = setmetatable({}, {__index = function() stay() end})
  return lazy.value + 1
end

function scenes.tail_call()
  local function last() stay() end
  local function first() return last() end
  first();
  (mode and first or last)()
end

function scenes.coroutines()
  resume(function()
    bridge.outer(function()
      resume(function()
        bridge.inner(function()
          stay()
        end)
      end, 1)
    end)
  end, 1)
end

-- The yield drops the machine frames of both pcalls.
function scenes.resumed()
  local function after_yield()
    coroutine.yield()
    bridge.inner(function()
      stay()
    end)
  end
  resume(function()
    pcall(function()
      pcall(function()
        after_yield()
      end)
    end)
  end, 2)
end

function scenes.loaded()
  local source = "local stay = ...\n" .. ("\n"):rep(300) .. "stay()"
  local chunk = load(source, "=generated")
  chunk(stay)
end

function scenes.continuation()
  resume(function()
    bridge.yield_then_wait()
  end, 2)
end

function scenes.deep()
  local function descend(depth)
    if depth == 0 then stay() end
    descend(depth - 1)
  end
  descend(1000)
end

local function main()
  local run = scenes[scene]
  run()
end

main()
