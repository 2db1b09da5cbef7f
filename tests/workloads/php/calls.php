<?php
// Calls without end. A comment that begins with ">" names all that its line may call.

function leaf(int $n) {
    $sum = 0;
    for ($i = 0; $i < $n; $i++) {
        $sum += $i * $i % 7;
    }
    return $sum;
}

function even(int $n) {
    return $n ? odd($n - 1) : leaf(3); // > odd leaf
}

function odd(int $n) {
    return $n ? even($n - 1) : 0; // > even
}

function compare($a, $b) {
    return leaf(2) + $a - $b; // > leaf
}

function sorted() {
    $items = [5, 3, 9, 1, 7];
    usort($items, 'compare'); // > usort compare
    return $items[0];
}

function numbers() {
    for ($i = 0; $i < 3; $i++) {
        yield leaf(2); // > leaf
    }
}

function relay() {
    yield from numbers(); // > numbers
}

function consume() {
    $sum = 0;
    foreach (relay() as $n) { $sum += $n; } // > relay
    foreach (numbers() as $n) { $sum += $n; } // > numbers
    return $sum;
}

function fail() {
    throw new Exception('no'); // > Exception::__construct
}

class Guard {
    public function __destruct() {
        leaf(2); // > leaf
    }

    public function __call($name, $arguments) {
        try { fail(); } catch (Exception $e) { return 1; } // > fail
    }
}

function guarded() {
    $guard = new Guard(); return $guard->missing(); // > Guard::__call
}

function work() {
    even(8); // > even
    sorted(); // > sorted
    consume(); // > consume
    array_map('guarded', [1]); // > array_map guarded Guard::__destruct
}

function descend(int $depth) {
    $depth ? deeper($depth - 1) : spin(); // > deeper spin
}

function deeper(int $depth) {
    $depth ? descend($depth - 1) : spin(); // > descend spin
}

function spin() {
    echo "READY\n";
    while (true) {
        work(); // > work
    }
}

descend((int) ($argv[1] ?? 0)); // > descend
