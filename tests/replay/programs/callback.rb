# Waits under a block that a C function runs. The truth is caller_locations, with each method's
# class, which Ruby itself adds only from 3.4. Ruby gives a C function the line of its caller.
class Orders
  def find = [1].each { price }

  def price
    puts "...", "IO#gets:0", "Orders#price:#{__LINE__ + 7}"
    caller_locations.each do |at|
      owner = [Orders, Array].find { _1.method_defined?(at.base_label, false) }
      label = owner ? at.label.sub(at.base_label, "#{owner}##{at.base_label}") : at.label
      puts "#{label}:#{owner == Array ? 0 : at.lineno}"
    end
    puts "...", "complete", "ready #{$$}"
    $stdin.gets
  end
end

$stdout.sync = true
Orders.new.find
