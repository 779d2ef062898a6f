# Computes and then sleeps, and prints what its own clock says of each.

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

def recurse(depth) = depth < 2 ? depth : recurse(depth - 1) + recurse(depth - 2)

def compute(limit)
  (1..9).sort_by { |depth| recurse(depth) } while now < limit
end

def nap = sleep(0.3)

def main
  start = now
  compute(start + 10**9)
  middle = now
  nap
  puts "time compute #{middle - start}", "time nap #{now - middle}"
end

sleep 2 # for an emulated dwell to find the interpreter
main
