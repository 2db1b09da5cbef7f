# Runs as many rounds of code as its input says, which differ only in their names and lines. Each is
# dropped and collected, so that the next takes its addresses. A round's number is in all its names,
# and decides its lines.
$stdout.sync = true
def burn
  limit = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + 0.004
  nil while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < limit
end

module Donor
  def lent = burn
end

# These have no names of their own. The caller's number says what they must show.
def by_copy(round)
  copy = Object.const_set("Copy#{round}", Class.new)
  copy.define_method(:lent, Donor.instance_method(:lent))
  object = copy.new
  -> { object.lent }
end

def by_line(round)
  "x = 1\n#{"\n" * (round % 5)}burn\n#{"\n" * (5 - round % 5)}x"
end

def play(round)
  copied, lined = by_copy(round), by_line(round)
  eval(<<~RUBY, binding, "file#{round}.rb")
    class ::Class#{round}#{"\n" * (round % 7)}
      def self.method#{round}(copied, lined) = new.method#{round}(copied, lined)
      def method#{round}(copied, lined)
        [1].each { burn; copied.call; eval(lined, binding, "lined.rb") }
      end
    end
  RUBY
  Object.const_get("Class#{round}").send("method#{round}", copied, lined)
  %w[Class Copy].each { |name| Object.send(:remove_const, "#{name}#{round}") }
end

def collect(round)
  (round % 8).zero? ? GC.compact : GC.start
end

puts "READY"
burn until IO.select([$stdin], nil, nil, 0)
round = 100
while (count = $stdin.gets)
  count.to_i.times do
    play(round += 1)
    collect(round)
  end
  puts "PLAYED"
end
