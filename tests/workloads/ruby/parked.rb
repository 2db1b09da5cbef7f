# Threads that block under every kind of frame. Each prints its own backtrace as JSON.
require "json"
$stdout.sync = true
REPORTS = Queue.new

def park
  REPORTS << [Thread.current.name, Thread.current]
  sleep
end

module Shop
  module Taxed
    def with_tax = yield
    def self.start(cart) = cart.fill
  end

  class Cart
    include Taxed

    def self.open = Taxed.start(new)

    def fill
      "abc" =~ /b/
      [1].each do
        with_tax do
          { a: 1 }.each_pair { renamed }
        end
      end
    end

    def größe
      raise "expected"
    rescue RuntimeError
      defined_later
    end
    alias renamed größe

    define_method(:defined_later) { missing_one }

    def method_missing(_name) = eval("anonymous", binding, "template.erb", 40)

    def anonymous
      Class.new { def nameless(cart) = cart.single }.new.nameless(self)
    end

    def single
      object = Object.new
      def object.own(cart) = cart.escaped.call
      object.own(self)
    end

    def escaped = -> { long }

    # Its lines are beyond the first block of ranks.
    class_eval "def long\n#{"@a = [@a.nil?, 1].size\n" * 300}park\nend", "long.rb", 1
  end
end

def descend(depth) = depth.zero? ? park : descend(depth - 1)
def through_c(depth) = depth.zero? ? park : [1].each_with_index { through_c(depth - 1) }

WORK = {
  "every kind of frame, größer" => -> { Shop::Cart.open },
  "fiber" => -> { Fiber.new { descend(2) }.resume },
  "enumerator" => -> { Enumerator.new { park }.next },
  "deep" => -> { descend(1000) },
  "deep through C" => -> { through_c(250) }
}.freeze

WORK.each do |name, work|
  Thread.new do
    Thread.current.name = name
    work.call
  end
end
traces = WORK.to_h do
  name, thread = REPORTS.pop
  Thread.pass until thread.status == "sleep"
  [name, thread.backtrace_locations.map { [_1.label, _1.path, _1.lineno] }]
end
puts "READY #{JSON.generate(traces, ascii_only: true)}"
$stdin.read
