<?php
// Computes and then sleeps, and prints what its own clock says of each.

function recurse(int $depth): int
{
    return $depth < 2 ? $depth : recurse($depth - 1) + recurse($depth - 2);
}

function compute(int $until): void
{
    while (hrtime(true) < $until) {
        array_map('recurse', range(1, 9));
    }
}

function nap(): void
{
    usleep(300000);
}

function main(): void
{
    $start = hrtime(true);
    compute($start + 10 ** 9);
    $middle = hrtime(true);
    nap();
    printf("time compute %d\ntime nap %d\n", $middle - $start, hrtime(true) - $middle);
}

sleep(2); // for an emulated dwell to find the interpreter
main();
