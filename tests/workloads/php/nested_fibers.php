<?php
// Fibers that resume each other from callbacks, in an order that is not that of their stacks.

function spin() {
    echo "READY\n";
    while (true);
}

function relay(Fiber $next) {
    array_map(fn($fiber) => $fiber->resume(), [$next]);
}

function started(callable $body) {
    $fiber = new Fiber(function () use ($body) {
        Fiber::suspend();
        $body();
    });
    $fiber->start();
    return $fiber;
}

$first = started(function () use (&$second) { relay($second); });
$third = started('spin');
$fourth = started(fn() => relay($third));
$second = started(fn() => relay($fourth));
relay($first);
