<?php
// Two fibers take turns. As in calls.php, a comment names all that its line may call.

function leaf() {
    for ($sum = $i = 0; $i < 300; $i++) $sum ^= $i;
    return $sum;
}

function task() {
    while (true) {
        array_map('leaf', [1]); // > array_map
        Fiber::suspend(); // > Fiber::suspend
    }
}

function schedule(array $fibers) {
    foreach ($fibers as $fiber) $fiber->start(); // > Fiber::start
    echo "READY\n";
    while (true) {
        foreach ($fibers as $fiber) $fiber->resume(); // > Fiber::resume
        leaf(); // > leaf
    }
}

schedule([new Fiber('task'), new Fiber('task')]); // > schedule
