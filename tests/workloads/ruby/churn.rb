# Methods, classes and files that are made, run, dropped and compacted. All the names of one round
# have its number. One class in four stays, and so can be named however late its sample is read.
$stdout.sync = true
puts "READY"
(1..).each do |round|
  source = <<~RUBY
    class Class#{round}
      def method#{round}
        [1].each do
          i = 0
          i += 1 while i < 100_000
        end
      end
    end
    Class#{round}.new.method#{round}
  RUBY
  eval(source, TOPLEVEL_BINDING, "file#{round}.rb")
  Object.send(:remove_const, "Class#{round}") unless (round % 4).zero?
  GC.compact if (round % 20).zero?
end
