# Rounds of code that differ only in their names and lines. Each waits for a line of input, and is
# then dropped and collected, so that a later one takes its addresses.
$stdout.sync = true
def play(round)
  eval(<<~RUBY, binding, "file#{round}.rb")
    class ::Class#{round}
      def method#{round}#{"\n" * (round % 3)}
        [1].each { puts "READY"; $stdin.gets }
      end
    end
  RUBY
  Object.const_get("Class#{round}").new.send("method#{round}")
  Object.send(:remove_const, "Class#{round}")
end

(100..).each do |round|
  play(round)
  (round % 8).zero? ? GC.compact : GC.start
end
