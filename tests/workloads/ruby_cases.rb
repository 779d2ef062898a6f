# Usage: ruby ruby_cases.rb SCENE...
# A scene prints the stacks in which it spends its time, as caller_locations has them.
require "monitor"

$stdout.sync = true

def tell
  frames = caller_locations.reverse.map { "#{_1.label}|#{File.basename(_1.path.to_s)}|#{_1.lineno}" }
  puts "stack #{frames.join(";")}"
  0.04
end

def rest = sleep(tell)
def now(clock = Process::CLOCK_THREAD_CPUTIME_ID) = Process.clock_gettime(clock)
def add(sum, i) = (sum * 31 + i) % 1_000_003

def work(count)
  sum = i = 0
  sum = add(sum, i += 1) while i < count
  sum
end

def for_cpu(seconds)
  finish = now + seconds
  yield while now < finish
end

module Shop
  module Taxed
    def tax = rest
  end

  class Orders
    include Taxed

    def self.find = new.price
    def price = tax
    def each_line = [1].each { [2].map { rest } }
    def matched = "a" =~ /a/ && rest
    def <=>(_other) = rest
    def größe = rest
    def light = work(50_000)
    def heavy = work(150_000)
  end

  Late = Class.new do
    @note = "Decoy".freeze
    def run = rest
  end
end

# Long enough for each part of the line table's index.
eval "def long(at)\n#{(1..150).map { "rest if at == #{_1}\n" }.join}end", nil, "long.rb", 1

def calls
  orders = Shop::Orders.find && Shop::Orders.new
  orders.each_line
  orders.matched
  orders <=> orders
  orders.größe
  Shop::Late.new.run
  Class.new { def nameless = rest }.new.nameless
  [1, 20, 150].each { long(_1) }
  Fiber.new { Shop::Orders.find }.resume
  Thread.new { Shop::Orders.find }.join
end

def shares
  orders = Shop::Orders.new
  spent = { light: 0, heavy: 0 }
  while spent.values.sum < 0.8
    spent.each_key do |name|
      start = now
      orders.send(name)
      spent[name] += now - start
    end
  end
  puts "spent #{spent[:light]} #{spent[:heavy]}"
end

def collects
  kept = Array.new(100_000) { Object.new }
  start = now
  for_cpu(0.2) { GC.start }
  puts "collected #{now - start}" if kept
end

def compiles
  source = "if $never\n#{"a = [a.b + 1, a.c('d')]\n" * 2000}end"
  for_cpu(0.2) { eval(source) }
end

def named(name, &block)
  Thread.new do
    Thread.current.name = name
    block.call
  end
end

# Each is off the CPU only because the other has the lock, or because the machine is busy.
def contends
  Array.new(2) { |i| named("a contender with a long name #{i}") { for_cpu(0.4) { work(10_000) } } }.each(&:join)
end

def blocks
  mutex, other, monitor = Mutex.new, Mutex.new, Monitor.new
  queue, condition = Queue.new, ConditionVariable.new
  reader, writer = IO.pipe
  mutex.lock
  monitor.enter
  threads = [
    named("mutex") { mutex.synchronize {} },
    named("monitor") { monitor.synchronize {} },
    named("queue") { queue.pop },
    named("condition") { other.synchronize { condition.wait(other) } },
    named("select") { IO.select([reader]) },
  ]
  threads << named("join") { threads[0].join }
  Thread.pass until threads.all?(&:stop?)
  named("sleep") { sleep 0.3 }.join
  [mutex.unlock, monitor.exit, queue << 1, condition.signal, writer.close]
  threads.each(&:join)
end

# Each method is freed before the next, which takes its memory but has another name and line.
def churns
  (1..60).each do |i|
    eval "def made#{i} = sleep(0.003)", nil, "made.rb", i
    send("made#{i}")
    Object.remove_method("made#{i}")
    GC.start if i % 2 == 0
  end
end

def descend(depth) = depth.zero? ? sleep(0.05) : descend(depth - 1)

def recurses
  descend(900)
  descend(3000)
end

# Points the instructions of this method, while it sleeps, at nothing.
def corrupts
  require "objspace"
  code = ObjectSpace.reachable_objects_from(RubyVM::InstructionSequence.of(method(:corrupts)))
  address = code.grep(ObjectSpace::InternalObjectWrapper).first.inspect[/0x\h+/].hex
  GC.disable
  File.open("/proc/self/mem", "r+b") { |memory| damaged(memory, address + 16) }
end

def damaged(memory, address)
  saved = memory.pread(8, address)
  memory.pwrite([8].pack("Q"), address)
  sleep 0.05
  memory.pwrite(saved, address)
end

def forks = Shop::Orders.find

def waits
  puts "ready #{Process.pid}"
  $stdin.gets
end

def under(depth, &block) = depth.zero? ? block.call : under(depth - 1, &block)

# For each line of input, prints how long some work took. "spin" asks for some seconds of it.
def serves
  puts "ready"
  $stdin.each_line do |line|
    start = now(Process::CLOCK_MONOTONIC)
    under(45) { line == "spin\n" ? for_cpu(3.2) { work(100_000) } : work(2_000_000) }
    puts now(Process::CLOCK_MONOTONIC) - start
  end
end

def holds(mutex) = mutex.synchronize { sleep 0.3 }
def wants(mutex) = mutex.synchronize {}

def queues
  mutex = Mutex.new
  holder = Thread.new { holds(mutex) }
  Thread.pass until holder.stop?
  wants(mutex)
end

def nests
  require "stringio"
  StringIO.new("a").each_line { sleep 0.05 }
end

def jit = puts("jit #{defined?(RubyVM::YJIT) && RubyVM::YJIT.enabled? ? 1 : 0}")

# Before 3.3 a process uses its native threads again, which would mix these scenes' threads.
ARGV.each { |scene| %w[contends forks].include?(scene) ? Process.wait(fork { send(scene) }) : send(scene) }
