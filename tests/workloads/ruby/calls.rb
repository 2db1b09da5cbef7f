# Calls that last nanoseconds. A comment names all that its line may call.
$stdout.sync = true

class Left
  def top(count)
    a = middle(count) # Left#middle
    b = Right.top(a) # Right.top
    guarded + b # Left#guarded
  end

  def middle(count)
    x = y = z = count
    leaf(x) + y + z # Left#leaf
  end

  def leaf(value) = value + 3

  def guarded
    PAIR.each_index { other(_1) } # Array#each_index
    @turn = @turn.to_i + 1 # NilClass#to_i Integer#to_i
    (@turn % 64).zero? ? escape : 1 # Left#escape Integer#zero? Numeric#zero?
  end

  def other(value, scale = 2) = value + scale

  def escape
    catch(:out) { deeper } # Kernel#catch
  end

  def deeper
    throw :out, 1 # Kernel#throw
  end
end

module Right
  def self.top(value)
    first = middle(value, 1, 2) # Right.middle
    yielding { first + leaf(_1) } # Right.yielding
  end

  def self.middle(one, two, three)
    text(one) + two + three # Right.text
  end

  def self.text(value)
    value.to_s(2).bytesize # Integer#to_s String#bytesize
  end

  def self.yielding
    yield 4 # block
  end

  def self.leaf(value) = value + value
end

PAIR = [1, 2].freeze

def spin
  left = Left.new
  left.top(5) while true # Left#top
end

puts "READY"
spin
