<?php
// A deep stack that never changes. Its comments are those of calls.php.

function descend(int $depth) {
    $depth ? deeper($depth - 1) : spin(); // > deeper spin
}

function deeper(int $depth) {
    $depth ? descend($depth - 1) : spin(); // > descend spin
}

function spin() {
    echo "READY\n";
    for ($sum = 0;; $sum = ($sum + 1) % 7);
}

descend((int) $argv[1]); // > descend
