# A thread that holds the lock beside one that works without it; fibers; deep calls; or a fork.
require "zlib"
$stdout.sync = true

def count_up
  i = 0
  i += 1 while true
end

# The compressor needs the lock between its steps.
def count_and_pass
  i = 0
  i += 1 while i < 200_000
  Thread.pass
end

def switch_fibers
  fiber = Fiber.new { in_fiber while true }
  fiber.resume while true
end

def in_fiber
  i = 0
  i += 1 while i < 200
  Fiber.yield
end

def compress
  data = Random.bytes(1 << 20)
  Zlib.deflate(data) while true
end

def descend(depth) = depth.zero? ? count_up : descend(depth - 1)

def start(name, &work)
  Thread.new do
    Thread.current.name = name
    work.call
  end
end

case ARGV[0]
when "lock"
  start("a counter with a long name") { count_and_pass while true }
  start("compressor") { compress }
when "fibers" then start("switcher") { switch_fibers }
when "deep" then start("deep") { descend(Integer(ARGV[1])) }
when "fork"
  child = fork { descend(2) }
  puts "CHILD #{child}"
end
puts "READY"
sleep
