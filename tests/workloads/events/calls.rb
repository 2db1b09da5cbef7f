# Prints READY. After a line of input, it syncs /dev/null 100 times.
def sync(file)
  file.fsync
rescue SystemCallError # /dev/null can't be synced, but the call is made
  nil
end

def save(file)
  100.times { sync(file) }
end

$stdout.sync = true
file = File.open("/dev/null", "w")
puts "READY"
while $stdin.gets
  save(file)
  puts "DONE"
end
