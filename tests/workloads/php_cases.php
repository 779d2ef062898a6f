<?php
// Usage: php php_cases.php SCENE...
// A scene prints the stacks in which it spends its time, as debug_backtrace() has them.
namespace App;

function describe(array $call): string
{
    $name = $call['function'] ?? 'require';
    if (in_array($name, ['require', 'eval'], true)) {
        return '{main}';
    }
    if (!isset($call['class']) || str_starts_with($name, '{closure:')) {
        return $name;
    }
    $name = str_ends_with($name, '{closure}') ? '{closure}' : $name;
    return strstr($call['class'] . "\0", "\0", true) . '::' . $name;
}

// Each frame is at the place from which the one inside it was called. A built-in has none.
function tell(): int
{
    $calls = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS);
    $frames = [];
    foreach ($calls as $i => $call) {
        $place = isset($call['file']) ? '|' . basename($call['file']) . '|' . $call['line'] : '';
        $frames[] = describe($calls[$i + 1] ?? []) . $place;
    }
    echo 'stack ', implode(';', array_reverse($frames)), "\n";
    return 40000;
}

function rest(): int
{
    usleep(tell());
    return 0;
}

function cpu_seconds(): float
{
    $used = getrusage();
    return $used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec']
        + ($used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec']) / 1e6;
}

function add(int $sum, int $i): int
{
    return ($sum * 31 + $i) % 1000003;
}

function work(int $count): int
{
    for ($sum = $i = 0; $i < $count; $i++) {
        $sum = add($sum, $i);
    }
    return $sum;
}

class Orders
{
    public static function find(): int { return (new Orders())->price(); }
    public function price(): int { return rest(); }
    public function each(): array { return array_map(fn($item) => rest(), [1]); }
    public function __call(string $name, array $arguments): int { return rest(); }
    public function light(): int { return work(100000); }
    public function heavy(): int { return work(300000); }
}

function innermost(): \Generator { yield rest(); }
function middle(): \Generator { yield from innermost(); }
function outermost(): \Generator { yield from middle(); }
function größe(): int { return rest(); }

function calls(): void
{
    Orders::find();
    (new Orders())->each();
    (new Orders())->missing();
    (new class { public function run(): int { return rest(); } })->run();
    foreach (outermost() as $item) {
    }
    (new \Fiber(fn() => Orders::find()))->start();
    eval('\App\rest();');
    größe();
}

function shares(): void
{
    $orders = new Orders();
    $spent = ['light' => 0, 'heavy' => 0];
    while (array_sum($spent) < 0.8) {
        foreach ($spent as $name => $_) {
            $start = cpu_seconds();
            $orders->$name();
            $spent[$name] += cpu_seconds() - $start;
        }
    }
    echo "spent $spent[light] $spent[heavy]\n";
}

function collects(): void
{
    gc_disable();
    for ($spent = 0; $spent < 0.2; $spent += cpu_seconds() - $start) {
        for ($i = 0; $i < 50000; $i++) {
            $cycle = new \stdClass();
            $cycle->self = $cycle;
            if ($i == 0) {
                gc_enable();
                gc_disable();
            }
        }
        $start = cpu_seconds();
        gc_collect_cycles();
    }
    echo "collected $spent\n";
}

function matches(): void
{
    $text = str_repeat('ab1 ', 50000);
    for ($end = cpu_seconds() + 0.2; cpu_seconds() < $end;) {
        preg_match('/(\w+)\s\d\d/', $text, $found, PREG_OFFSET_CAPTURE);
    }
}

function compiles(): void
{
    $source = 'if (false) {' . str_repeat('$a = [$b + 1, $c->d("e")];', 5000) . '}';
    for ($end = cpu_seconds() + 0.2; cpu_seconds() < $end;) {
        eval($source);
    }
}

// Each closure is freed before the next, which takes its memory but is on another line.
function churns(): void
{
    for ($i = 1; $i <= 60; $i++) {
        eval(str_repeat("\n", $i) . "function made$i() { (function () { usleep(3000); })(); }");
        ("made$i")();
    }
}

function descend(int $depth): void
{
    $depth ? descend($depth - 1) : usleep(50000);
}

function recurses(): void
{
    descend(900);
    descend(3000);
}

function waits(): void
{
    echo 'ready ', getmypid(), "\n";
    fgets(STDIN);
}

// Makes the frame that waits look as if it had called itself.
function corrupts(): void
{
    $engine = \FFI::cdef('extern char **executor_globals[64];');
    $frame = $engine->executor_globals[61];
    $caller = \FFI::cast('uintptr_t *', $frame);
    $saved = $caller[6];
    foreach ([\FFI::cast('uintptr_t', $frame)->cdata, 8] as $stray) {
        $caller[6] = $stray;
        usleep(50000);
    }
    $caller[6] = $saved;
}

function under(int $depth, bool $spins): void
{
    if ($depth) {
        under($depth - 1, $spins);
        return;
    }
    $end = cpu_seconds() + ($spins ? 3.2 : 0);
    do {
        work(2000000);
    } while (cpu_seconds() < $end);
}

// For each line of input, prints how long some work took. "spin" asks for some seconds of it.
function serves(): void
{
    echo "ready\n";
    while ($line = fgets(STDIN)) {
        $start = hrtime(true);
        under(45, $line == "spin\n");
        echo (hrtime(true) - $start) / 1e9, "\n";
    }
}

function jit(): void
{
    echo 'jit ', (int)(opcache_get_status()['jit']['on'] ?? false), "\n";
}

foreach (array_slice($argv, 1) as $scene) {
    ("App\\$scene")();
}
