# Ruby, an extension, one of Ruby's C methods, Ruby again, and the extension again.
require ARGV[0]
$stdout.sync = true

class Item
  def <=>(_other) = Extension.work
end

def outer = Extension.enter([Item.new, Item.new])

puts "READY"
outer while true
